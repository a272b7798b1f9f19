#include "tensor/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tensor/error.h"
#include "tensor/support/half.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

using Json = nlohmann::json;

constexpr uint64_t kLengthBytes = 8;
constexpr uint64_t kMostHeaderBytes = kMostJsonMegabytes * 1'000'000;
constexpr const char* kMetadataKey = "__metadata__";

/// A type in a file. Those of 16 bits are widened to F32 as they are read.
struct StoredType {
  int64_t bytes() const { return widen != nullptr ? 2 : size_of(dtype); }

  DType dtype;
  float (*widen)(uint16_t) = nullptr;
};

struct Entry {
  std::string name;
  StoredType type;
  Shape shape;
  std::vector<int64_t> offsets;
};

StoredType parse_type(const std::string& name) {
  if (name == "F16") return {DType::F32, from_fp16};
  if (name == "BF16") return {DType::F32, from_bf16};
  for (const DType dtype : {DType::F32, DType::F64, DType::I32, DType::I64}) {
    if (name == to_string(dtype)) return {dtype};
  }
  fail("tensors of type {} are not supported", name);
}

/// Names what people most often have in place of weights, from a file's first bytes.
std::string_view why_not_safetensors(std::string_view start) {
  if (start.empty()) return "it is empty";
  if (start == "version ") return "it is a Git LFS pointer, not the weights: run `git lfs pull`";
  if (start.starts_with("PK\3\4") ||
      (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)) {
    return "it is a pickle or a zip file, not safetensors";
  }
  if (start.starts_with("\x89HDF")) return "it is HDF5, as Keras writes, a format that Fovea lacks";
  if (start.starts_with("GGUF")) return "it is GGUF, a format that Fovea lacks";
  if (start.ends_with("TFL3")) return "it is TensorFlow Lite, a format that Fovea lacks";
  // A protobuf whose first field is a version, and whose second is a name or a graph.
  if (start.size() > 2 && start[0] == '\x08' && (start[2] == '\x12' || start[2] == '\x3a'))
    return "it is ONNX, so its name must end in .onnx";
  if (start.starts_with('<')) return "it is a web page, not a safetensors file";
  return "it is not a safetensors file, or it is cut short";
}

Json read_header(std::ifstream& file, uint64_t file_bytes) {
  std::array<char, kLengthBytes> start{};
  file.read(start.data(), kLengthBytes);
  const auto length = std::bit_cast<uint64_t>(start);
  const bool fits = file && length <= file_bytes - kLengthBytes;
  if (fits && length > kMostHeaderBytes)
    fail("its header is over the limit of {} MB", kMostJsonMegabytes);
  if (!file || length > kMostHeaderBytes)
    fail("{}", why_not_safetensors({start.data(), static_cast<size_t>(file.gcount())}));
  if (!fits) fail("it is cut short, inside its header");
  std::string text(length, '\0');
  file.read(text.data(), std::ssize(text));
  Json header = parse_json(text);
  if (!header.is_object()) fail("it is not a safetensors file: its header is not a JSON object");
  return header;
}

/// The entries in file order. They must tile the data exactly, which bounds the memory they take.
std::vector<Entry> list_entries(const Json& header, int64_t data_bytes) {
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items()) {
    if (name == kMetadataKey) continue;
    entries.push_back({name, parse_type(fields.at("dtype")), whole_numbers(fields.at("shape")),
                       whole_numbers(fields.at("data_offsets"))});
  }
  std::ranges::sort(entries, {}, &Entry::offsets);
  int64_t end = 0;
  for (const Entry& entry : entries) {
    const int64_t bytes = element_count(entry.shape) * entry.type.bytes();
    if (entry.offsets != std::vector{end, end + bytes}) {
      fail("the offsets of tensor '{}' do not match its shape and place", entry.name);
    }
    end += bytes;
    if (end > data_bytes) fail("it is cut short, inside tensor '{}'", entry.name);
  }
  if (end != data_bytes) fail("{} stray bytes follow the last tensor", data_bytes - end);
  return entries;
}

Tensor read_tensor(std::ifstream& file, const Entry& entry) {
  const auto read = [&](void* to) {
    if (file.read(static_cast<char*>(to), element_count(entry.shape) * entry.type.bytes())) return;
    fail("tensor '{}' could not be read", entry.name);
  };
  Tensor tensor = Tensor::empty(entry.shape, Device::Cpu, entry.type.dtype);
  if (entry.type.widen == nullptr) {
    read(tensor.raw_data());
  } else {
    std::vector<uint16_t> narrow(tensor.size());
    read(narrow.data());
    std::ranges::transform(narrow, tensor.data(), entry.type.widen);
  }
  return tensor;
}

TensorFile read_contents(std::ifstream& file, uint64_t file_bytes, Reading reading) {
  const Json header = read_header(file, file_bytes);
  TensorFile contents;
  if (header.contains(kMetadataKey) && !header[kMetadataKey].is_null())
    header[kMetadataKey].get_to(contents.metadata);
  if (reading == Reading::MetadataOnly) return contents;
  for (const Entry& entry : list_entries(header, static_cast<int64_t>(file_bytes) - file.tellg())) {
    contents.tensors[entry.name] = read_tensor(file, entry);
  }
  return contents;
}

/// A tensor on its way to a file.
struct Outgoing {
  Outgoing(std::string key, const Tensor& source, Stored stored)
      : name(std::move(key)), tensor(source.to(Device::Cpu)) {
    if (stored != Stored::InFp16 || tensor.dtype() != DType::F32 || tensor.rank() < 2) return;
    halves.resize(tensor.size());
    std::ranges::transform(tensor.values(), halves.begin(), to_fp16);
  }

  std::string_view type() const { return halves.empty() ? to_string(tensor.dtype()) : "F16"; }
  std::string_view bytes() const {
    if (halves.empty()) return {reinterpret_cast<const char*>(tensor.raw_data()), tensor.bytes()};
    return {reinterpret_cast<const char*>(halves.data()), 2 * halves.size()};
  }

  std::string name;
  Tensor tensor;
  std::vector<uint16_t> halves;
};

}  // namespace

TensorFile load_safetensors(const Path& path, Reading reading) {
  std::ifstream file = open_file(path);
  try {
    return read_contents(file, std::filesystem::file_size(path), reading);
  } catch (const Json::exception& error) {
    fail("cannot load {}: its header is malformed: {}", path.string(), error.what());
  } catch (const Error& error) {
    fail("cannot load {}: {}", path.string(), error.what());
  }
}

void save_safetensors(const Path& path, const TensorFile& contents, Stored stored) {
  std::vector<Outgoing> all;
  all.reserve(contents.tensors.size());
  for (const auto& [name, tensor] : contents.tensors) all.emplace_back(name, tensor, stored);
  // Wide types go first, so that every tensor is aligned for readers that map the file.
  std::ranges::sort(all, {}, [](const Outgoing& one) {
    return std::pair(-std::ssize(one.bytes()) / one.tensor.size(), one.name);
  });

  Json header = Json::object();
  if (!contents.metadata.empty()) header[kMetadataKey] = contents.metadata;
  std::vector<std::string_view> pieces(2);  // The length and the header come first.
  size_t offset = 0;
  for (const Outgoing& one : all) {
    const size_t end = offset + pieces.emplace_back(one.bytes()).size();
    header[one.name] = {
        {"dtype", one.type()}, {"shape", one.tensor.shape()}, {"data_offsets", {offset, end}}};
    offset = end;
  }

  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  if (length > kMostHeaderBytes)
    fail("cannot write {}: its header would pass {} MB", path.string(), kMostJsonMegabytes);
  pieces[0] = {reinterpret_cast<const char*>(&length), kLengthBytes};
  pieces[1] = text;
  write_file(path, pieces);
}

}  // namespace fovea
