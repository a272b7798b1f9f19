#include "models/onnx/import/file.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <protozero/pbf_reader.hpp>

#include "models/files/element_type.h"
#include "models/onnx/fields.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

constexpr size_t kMostEntries = 20'000;
constexpr size_t kMostAxes = 8;
constexpr int64_t kOldestOpset = 11;

/// protozero only asserts that a field has the wire type that is asked for.
void expect_wire(const pbf_reader& field, Wire type) {
  if (field.wire_type() != type) fail("it is not an ONNX file, or it is damaged");
}

std::string_view bytes_of(pbf_reader& field) {
  expect_wire(field, Wire::length_delimited);
  const protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

int64_t integer_of(pbf_reader& field) {
  expect_wire(field, Wire::varint);
  return field.get_int64();
}

/// Calls read(field, its number) for each field of a message. It returns false for one to skip.
template <class Read>
void for_each_field(std::string_view message, const Read& read) {
  size_t count = 0;
  for (pbf_reader field(message.data(), message.size()); field.next();) {
    if (!read(field, static_cast<int>(field.tag()))) field.skip();
    if (++count > 8 * kMostEntries) fail("a message in it has over {} fields", 8 * kMostEntries);
  }
}

/// The last field of that number, or nothing.
std::string_view field_of(std::string_view message, int number) {
  std::string_view found;
  for_each_field(message, [&](pbf_reader& field, int tag) {
    if (tag == number) found = bytes_of(field);
    return tag == number;
  });
  return found;
}

/// A repeated number may be packed, or have a field for each value.
template <class T>
void append_integers(pbf_reader& field, std::vector<T>& values) {
  if (field.wire_type() != Wire::length_delimited)
    return values.push_back(static_cast<T>(integer_of(field)));
  for (const int64_t value : field.get_packed_int64()) values.push_back(static_cast<T>(value));
}

void append_floats(pbf_reader& field, std::vector<double>& values) {
  if (field.wire_type() == Wire::fixed32) return values.push_back(field.get_float());
  expect_wire(field, Wire::length_delimited);
  for (const float value : field.get_packed_float()) values.push_back(value);
}

void add_entry(std::string_view message, std::map<std::string, std::string>& entries) {
  entries[std::string(field_of(message, ModelFields::kKey))] =
      field_of(message, ModelFields::kValue);
}

ElementType element_type(int64_t code) {
  switch (code) {
    case TensorFields::kIsFloat: return ElementType::of<float>();
    case TensorFields::kIsDouble: return ElementType::of<double>();
    case TensorFields::kIsHalf: return ElementType::of<F16>();
    case TensorFields::kIsBfloat: return ElementType::of<BF16>();
    case TensorFields::kIsInteger: return ElementType::of<int64_t>();
    case TensorFields::kIsInt32: return ElementType::of<int32_t>();
    case TensorFields::kIsSignedByte: return ElementType::of<int8_t>();
    case TensorFields::kIsByte:
    case TensorFields::kIsBool: return ElementType::of<uint8_t>();
    default: fail("a tensor has the type number {}, which Fovea lacks", code);
  }
}

class FileParser {
 public:
  FileParser(Path folder, Reading reading) : folder_(std::move(folder)), reading_(reading) {}

  File parse(std::string_view model) {
    for_each_field(model, [&](pbf_reader& field, int tag) {
      if (tag == ModelFields::kOpset) read_opset(bytes_of(field));
      if (tag == ModelFields::kMetadata) add_entry(bytes_of(field), file_.metadata);
      return tag == ModelFields::kOpset || tag == ModelFields::kMetadata;
    });
    read_graph(field_of(model, ModelFields::kGraph));
    std::erase_if(file_.inputs,
                  [&](const Port& input) { return file_.initializers.contains(input.name); });
    if (file_.inputs.empty() || file_.outputs.empty() || file_.opset == 0)
      fail("it is not an ONNX file, or it is cut short");
    if (file_.opset < kOldestOpset)
      fail("it has opset {}, and Fovea reads {} and later: convert it with onnx.version_converter",
           file_.opset, kOldestOpset);
    return std::move(file_);
  }

 private:
  void read_opset(std::string_view message) {
    const std::string_view domain = field_of(message, ModelFields::kOpsetDomain);
    for_each_field(message, [&](pbf_reader& field, int tag) {
      if (tag != ModelFields::kOpsetVersion || (!domain.empty() && domain != "ai.onnx"))
        return false;
      file_.opset = integer_of(field);
      return true;
    });
  }

  void read_graph(std::string_view message) {
    for_each_field(message, [&](pbf_reader& field, int tag) {
      switch (tag) {
        case GraphFields::kNode: read_node(bytes_of(field)); break;
        case GraphFields::kInitializer: read_initializer(bytes_of(field)); break;
        case GraphFields::kInput: file_.inputs.push_back(port_from(bytes_of(field))); break;
        case GraphFields::kOutput: file_.outputs.push_back(port_from(bytes_of(field))); break;
        default: return false;
      }
      if (file_.nodes.size() > kMostEntries) fail("it has over {} nodes", kMostEntries);
      return true;
    });
  }

  void read_initializer(std::string_view message) {
    const std::string name(field_of(message, TensorFields::kName));
    file_.initializers.insert(name);
    file_.constants[name] = tensor_from(message);
  }

  void read_node(std::string_view message) {
    FileNode node{std::string(field_of(message, NodeFields::kType)),
                  std::string(field_of(message, NodeFields::kName))};
    if (const std::string_view domain = field_of(message, NodeFields::kDomain);
        !domain.empty() && domain != "ai.onnx")
      node.type = fmt::format("{}.{}", domain, node.type);
    for_each_field(message, [&](pbf_reader& field, int tag) {
      switch (tag) {
        case NodeFields::kInput: node.inputs.emplace_back(bytes_of(field)); return true;
        case NodeFields::kOutput: node.outputs.emplace_back(bytes_of(field)); return true;
        case NodeFields::kAttribute: read_attribute(bytes_of(field), node); return true;
        default: return false;
      }
    });
    if (node.outputs.empty()) fail("its node '{}' has no output", node.name);
    if (node.name.empty()) node.name = node.outputs.front();
    if (node.type != "Constant") return file_.nodes.push_back(std::move(node));
    file_.constants[node.outputs.front()] =
        node.numbers.empty() ? node.tensor : tensor_from_numbers(node);
  }

  /// A Constant node may have value_float, value_ints and so on in place of a tensor.
  static Tensor tensor_from_numbers(const FileNode& node) {
    const auto& [key, values] = *node.numbers.begin();
    if (values.empty()) return {};
    const Shape shape = key.ends_with('s') ? Shape{std::ssize(values)} : Shape{};
    if (key.starts_with("value_int")) return Tensor::from(node.integers(key), shape);
    return Tensor::from(values, shape).to(DType::F32);
  }

  void read_attribute(std::string_view message, FileNode& node) {
    const std::string key(field_of(message, AttributeFields::kName));
    for_each_field(message, [&](pbf_reader& field, int tag) {
      switch (tag) {
        case AttributeFields::kFloat:
        case AttributeFields::kFloats: append_floats(field, node.numbers[key]); return true;
        case AttributeFields::kInteger:
        case AttributeFields::kIntegers: append_integers(field, node.numbers[key]); return true;
        case AttributeFields::kText: node.texts[key] = bytes_of(field); return true;
        case AttributeFields::kTensor: node.tensor = tensor_from(bytes_of(field)); return true;
        default: return false;
      }
    });
  }

  Tensor tensor_from(std::string_view message) {
    if (reading_ == Reading::MetadataOnly) return {};
    Shape shape;
    int64_t code = 0;
    std::string_view bytes;
    std::vector<int64_t> integers;
    std::map<std::string, std::string> external;
    for_each_field(message, [&](pbf_reader& field, int tag) {
      switch (tag) {
        case TensorFields::kSizes: append_integers(field, shape); return true;
        case TensorFields::kType: code = integer_of(field); return true;
        case TensorFields::kFloats:  // Packed, these two lie just as raw bytes do.
        case TensorFields::kDoubles:
        case TensorFields::kBytes: bytes = bytes_of(field); return true;
        case TensorFields::kInt32s:
        case TensorFields::kInt64s: append_integers(field, integers); return true;
        case TensorFields::kExternal: add_entry(bytes_of(field), external); return true;
        default: return false;
      }
    });
    if (shape.size() > kMostAxes) fail("a tensor has over {} axes", kMostAxes);
    if (std::ranges::count(shape, 0) > 0) return {};
    const ElementType type = element_type(code);
    const size_t count = element_count(shape);
    if (!external.empty()) bytes = external_bytes(external, count * type.size);
    if (integers.empty() ? bytes.size() != count * type.size : integers.size() != count)
      fail("its tensor '{}' does not have the values that {} takes",
           field_of(message, TensorFields::kName), to_string(shape));
    std::vector<int64_t> strides = dense_strides(shape);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the shape gives the size.
    if (integers.empty()) return type.read(bytes.data(), shape, strides);
    // A narrower type is in the low bytes of each integer.
    for (int64_t& stride : strides) stride *= static_cast<int64_t>(sizeof(int64_t) / type.size);
    return type.read(reinterpret_cast<const char*>(integers.data()), shape, strides);
  }

  /// A model must not make Fovea read a file from anywhere else.
  std::string_view external_bytes(std::map<std::string, std::string>& place, size_t size) {
    const Path name = Path(place["location"]).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == ".." ||
        !is_regular_file(folder_ / name))
      fail("its weights are in '{}', which is not a file in its folder", place["location"]);
    const auto [kept, is_new] = external_files_.try_emplace(name);
    if (is_new) kept->second = read_file(folder_ / name);
    size_t offset = 0;
    std::from_chars(place["offset"].data(), place["offset"].data() + place["offset"].size(),
                    offset);
    const std::string_view bytes =
        std::string_view(kept->second).substr(std::min(offset, kept->second.size()), size);
    external_total_[name] += bytes.size();
    if (external_total_[name] > 2 * kept->second.size())
      fail("its tensors overlap in {}", name.string());
    return bytes;
  }

  static Port port_from(std::string_view message) {
    Port port{std::string(field_of(message, ValueInfo::kName))};
    const std::string_view tensor =
        field_of(field_of(message, ValueInfo::kType), ValueInfo::kTensor);
    for_each_field(tensor, [&](pbf_reader& field, int tag) {
      if (tag == ValueInfo::kElement)
        port.holds_floats = TensorFields::is_floating(integer_of(field));
      return tag == ValueInfo::kElement;
    });
    for_each_field(field_of(tensor, ValueInfo::kShape), [&](pbf_reader& axis, int /*tag*/) {
      int64_t& size = port.shape.emplace_back(0);
      for_each_field(bytes_of(axis), [&](pbf_reader& field, int tag) {
        if (tag == ValueInfo::kSize) size = std::clamp<int64_t>(integer_of(field), 0, INT32_MAX);
        return tag == ValueInfo::kSize;
      });
      return true;
    });
    return port;
  }

  Path folder_;
  Reading reading_;
  File file_;
  std::map<Path, std::string> external_files_;
  std::map<Path, size_t> external_total_;
};

}  // namespace

int64_t whole(double value) {
  constexpr double kLargest = 1 << 30;
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -kLargest, kLargest));
}

double FileNode::number(const std::string& key, double otherwise) const {
  const auto found = numbers.find(key);
  return found == numbers.end() || found->second.empty() ? otherwise : found->second.front();
}

int64_t FileNode::integer(const std::string& key, int64_t otherwise) const {
  return whole(number(key, static_cast<double>(otherwise)));
}

Shape FileNode::integers(const std::string& key, const Shape& otherwise) const {
  if (!numbers.contains(key)) return otherwise;
  Shape values;
  for (const double value : numbers.at(key)) values.push_back(whole(value));
  return values;
}

std::string FileNode::text(const std::string& key, const std::string& otherwise) const {
  return texts.contains(key) ? texts.at(key) : otherwise;
}

File parse_onnx(std::string_view bytes, const Path& folder, Reading reading) {
  if (bytes.starts_with("version "))
    fail("it is a Git LFS pointer, not the model: run `git lfs pull`");
  try {
    return FileParser(folder, reading).parse(bytes);
  } catch (const protozero::exception&) {
    fail("it is not an ONNX file, or it is cut short");
  }
}

}  // namespace fovea::onnx
