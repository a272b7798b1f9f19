#include "models/files/pytorch/state_dict.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "models/files/element_type.h"
#include "models/files/pytorch/bytes.h"
#include "models/files/pytorch/pickle.h"
#include "models/files/pytorch/zip.h"

namespace fovea {
namespace pytorch {
namespace {

constexpr std::string_view kZipStart = "PK\3\4";
/// The first pickle of the form before PyTorch 1.6 is this number.
constexpr std::string_view kOlderMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr size_t kTarMarkAt = 257;
constexpr int kDeepestStateDict = 4;
constexpr size_t kMostAxes = 8;

bool is_older_form(std::string_view bytes) {
  return bytes.starts_with('\x80') &&
         bytes.substr(0, 32).find(kOlderMagic) != std::string_view::npos;
}

bool is_tar(std::string_view bytes) {
  return bytes.size() > kTarMarkAt && bytes.substr(kTarMarkAt).starts_with("ustar");
}

/// A pickle, and the memory that its tensors are views of.
struct Archive {
  Pickle pickle;
  std::map<std::string_view, std::string_view> storages = {};
};

struct Storage {
  /// From a tuple of "storage", the type, the key, the device and the size.
  Storage(const Pickle& pickle, const Object& stored) {
    const Object& fields = pickle.item(stored, 0, Object::Kind::List);
    type_name = pickle.item(pickle.item(fields, 1, Object::Kind::Name), 1, Object::Kind::Text).text;
    key = pickle.item(fields, 2, Object::Kind::Text).text;
    if (fields.items.size() > 5 && pickle.objects[fields.items[5]].kind != Object::Kind::Other)
      fail("it has views of storages, which PyTorch has not written since version 0.4");
  }

  ElementType type() const {
    static const std::map<std::string_view, ElementType> types{
        {"FloatStorage", ElementType::of<float>()},   {"DoubleStorage", ElementType::of<double>()},
        {"HalfStorage", ElementType::of<F16>()},      {"BFloat16Storage", ElementType::of<BF16>()},
        {"LongStorage", ElementType::of<int64_t>()},  {"IntStorage", ElementType::of<int32_t>()},
        {"ShortStorage", ElementType::of<int16_t>()}, {"CharStorage", ElementType::of<int8_t>()},
        {"ByteStorage", ElementType::of<uint8_t>()},  {"BoolStorage", ElementType::of<uint8_t>()}};
    if (!types.contains(type_name)) fail("it has a {}, a type that Fovea lacks", type_name);
    return types.at(type_name);
  }

  std::string_view type_name;
  std::string_view key;
};

Archive open_zipped(std::string_view bytes) {
  std::map<std::string_view, std::string_view> members;
  for (const auto& [path, contents] : zip_members(bytes))  // All lie in one folder, of any name.
    members[path.substr(path.find('/') + 1)] = contents;
  if (!members.contains("data.pkl")) fail("it is a zip file, but not one that torch.save wrote");
  if (members["byteorder"] == "big") fail("it was saved on a big-endian machine");
  Archive archive{read_pickle(members["data.pkl"])};
  for (const auto& [path, contents] : members) {
    if (path.starts_with("data/")) archive.storages[path.substr(5)] = contents;
  }
  return archive;
}

/// Five pickles: a magic number, a version, a machine, the object, and the keys of the storages,
/// which then follow, each after its count of values.
Archive open_older_form(std::string_view bytes) {
  for (int i = 0; i < 3; ++i) read_pickle(bytes);
  Archive archive{read_pickle(bytes)};
  std::map<std::string_view, size_t> value_sizes;
  for (const Object& object : archive.pickle.objects) {
    if (object.kind != Object::Kind::Stored) continue;
    if (archive.pickle
            .item(archive.pickle.item(object, 0, Object::Kind::List), 0, Object::Kind::Text)
            .text != "storage")
      continue;
    const Storage storage(archive.pickle, object);
    value_sizes[storage.key] = storage.type().size;
  }
  const Pickle list = read_pickle(bytes);
  const Object& keys = list.objects[list.root];
  for (size_t i = 0; i < keys.items.size(); ++i) {
    const std::string_view key = list.item(keys, i, Object::Kind::Text).text;
    const auto count = std::min<uint64_t>(take<uint64_t>(bytes), UINT32_MAX);
    archive.storages[key] = take(bytes, count * value_sizes[key]);
  }
  return archive;
}

class StateDictReader {
 public:
  /// Tensors may share a storage or stretch it, so the file's size alone would not bound them.
  StateDictReader(Archive archive, size_t file_size)
      : archive_(std::move(archive)),
        pickle_(archive_.pickle),
        values_left_(4 * static_cast<int64_t>(file_size)) {}

  NamedTensors read() {
    find_state_dicts(pickle_.root, "", 0);
    const Object& chosen = choose();
    NamedTensors tensors;
    for (size_t i = 0; i < chosen.items.size(); i += 2) {
      const Object* arguments = tensor_arguments(pickle_.objects[chosen.items[i + 1]]);
      if (arguments == nullptr) continue;  // Such as a module's extra state.
      const std::string name(pickle_.item(chosen, i, Object::Kind::Text).text);
      if (name.size() > 1000) fail("a tensor's name has over 1000 characters");
      if (const Tensor tensor = tensor_from(*arguments)) tensors[name] = tensor;
    }
    return tensors;
  }

 private:
  /// Null unless the object is a call that would make a tensor, or a parameter around one.
  const Object* tensor_arguments(const Object& object, bool may_be_wrapped = true) const {
    if (object.kind != Object::Kind::Call) return nullptr;
    const Object& callee = pickle_.objects[object.items[0]];
    if (callee.kind != Object::Kind::Name) return nullptr;
    const std::string_view name = pickle_.item(callee, 1, Object::Kind::Text).text;
    if (name == "_rebuild_tensor" || name == "_rebuild_tensor_v2")
      return &pickle_.item(object, 1, Object::Kind::List);
    if (!may_be_wrapped || !name.starts_with("_rebuild_parameter")) return nullptr;
    return tensor_arguments(
        pickle_.item(pickle_.item(object, 1, Object::Kind::List), 0, Object::Kind::Call), false);
  }

  /// A state dict is mostly tensors. A checkpoint has one among its optimiser, epoch and so on.
  void find_state_dicts(int index, const std::string& path, int depth) {
    const Object& object = pickle_.objects[index];
    if (object.kind != Object::Kind::Dictionary || depth > kDeepestStateDict ||
        !seen_.insert(index).second)
      return;
    const size_t found_before = found_.size();
    size_t tensors = 0;
    for (size_t i = 0; i < object.items.size(); i += 2) {
      const Object& key = pickle_.objects[object.items[i]];
      if (key.kind != Object::Kind::Text) continue;
      if (tensor_arguments(pickle_.objects[object.items[i + 1]]) != nullptr) tensors += 1;
      find_state_dicts(object.items[i + 1],
                       fmt::format("{}{}{:.100}", path, path.empty() ? "" : "/", key.text),
                       depth + 1);
    }
    if (found_.size() == found_before && 4 * tensors > object.items.size()) found_[path] = &object;
  }

  const Object& choose() const {
    if (found_.empty())
      fail(
          "it is neither a state dict nor a dictionary with one; if it is a whole model or a list, "
          "save model.state_dict(), or export it "
          "as ONNX");
    if (found_.size() == 1) return *found_.begin()->second;
    std::vector<std::string> keys;
    for (const auto& [key, dictionary] : found_) {
      if (keys.size() < 10) keys.push_back(key);
    }
    for (const char* usual :
         {"params_ema", "state_dict", "model_state_dict", "model", "params", "net"}) {
      if (!found_.contains(usual)) continue;
      warn("of the checkpoint's state dicts ({}), taking {}", fmt::join(keys, ", "), usual);
      return *found_.at(usual);
    }
    fail("it holds several state dicts ({}): save the one that you want by itself",
         fmt::join(keys, ", "));
  }

  Shape integers(const Object& list) const {
    if (list.items.size() > kMostAxes) fail("a tensor has over {} axes", kMostAxes);
    Shape values;
    for (size_t i = 0; i < list.items.size(); ++i) {
      values.push_back(pickle_.item(list, i, Object::Kind::Integer).integer);
      if (values.back() < 0 || values.back() > INT32_MAX)
        fail("a tensor has a size or stride of {}", values.back());
    }
    return values;
  }

  /// From the storage, the offset, the sizes and the strides. Empty if it has no values.
  Tensor tensor_from(const Object& arguments) {
    const Storage storage(pickle_, pickle_.item(arguments, 0, Object::Kind::Stored));
    const int64_t offset = pickle_.item(arguments, 1, Object::Kind::Integer).integer;
    const Shape shape = integers(pickle_.item(arguments, 2, Object::Kind::List));
    const Shape strides = integers(pickle_.item(arguments, 3, Object::Kind::List));
    if (std::ranges::count(shape, 0) > 0) return {};
    values_left_ -= element_count(shape);
    if (values_left_ < 0) fail("its tensors have far more values than the file has bytes");

    const ElementType type = storage.type();
    const std::string_view bytes = archive_.storages[storage.key];
    int64_t room = offset < 0 || strides.size() != shape.size()
                       ? 0
                       : static_cast<int64_t>(bytes.size() / type.size) - offset;
    for (size_t axis = 0; axis < shape.size() && room > 0; ++axis)
      room -= (shape[axis] - 1) * strides[axis];
    if (room <= 0) fail("a tensor reaches outside its storage");
    return type.read(bytes.data() + offset * type.size, shape, strides);
  }

  Archive archive_;
  const Pickle& pickle_;
  int64_t values_left_;
  std::set<int> seen_;
  std::map<std::string, const Object*> found_;
};

}  // namespace
}  // namespace pytorch

bool is_pytorch_file(const Path& file) {
  std::string start(512, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  const bool is_named_so = file.extension() == ".pth" || file.extension() == ".pt" ||
                           file.filename() == "pytorch_model.bin";
  const bool is_safetensors = start[8] == '{';
  return start.starts_with(pytorch::kZipStart) || pytorch::is_older_form(start) ||
         (is_named_so && !is_safetensors);
}

NamedTensors parse_pytorch_file(std::string_view bytes) {
  using namespace pytorch;
  const bool is_zipped = bytes.starts_with(kZipStart);
  if (!is_zipped && !is_older_form(bytes)) {
    fail("{}", is_tar(bytes)
                   ? "it is in PyTorch's tar form of 2016: load it there and save it again"
                   : "it is not a file of torch.save");
  }
  return StateDictReader(is_zipped ? open_zipped(bytes) : open_older_form(bytes), bytes.size())
      .read();
}

NamedTensors load_pytorch_file(const Path& file) {
  const std::string bytes = read_file(file);
  try {
    return parse_pytorch_file(bytes);
  } catch (const Error& error) {
    fail("cannot load {}: {}", file.string(), error.what());
  }
}

}  // namespace fovea
