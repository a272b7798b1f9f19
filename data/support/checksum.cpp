#include "data/support/checksum.h"

#include <zlib.h>
#include "tensor/error.h"

namespace fovea {
namespace {

struct Checksum {
  void add(const void* data, size_t bytes) {
    value = crc32_z(value, static_cast<const Bytef*>(data), bytes);
  }
  void add_file(const Path& file) {
    const std::string bytes = read_file(file);
    add(bytes.data(), bytes.size());
  }
  std::string describe(size_t count) const {
    return fmt::format("{} with checksum {:08x}", count, value);
  }

  uLong value = 0;
};

}  // namespace

std::string describe_exactly(const Samples& samples) {
  Checksum sum;
  for (const Sample& sample : samples) {
    sum.add(&sample.label, sizeof(sample.label));
    if (!sample.values.empty()) sum.add(sample.values.data(), sample.values.size() * sizeof(float));
    if (sample.mask) sum.add_file(sample.mask->file);
    if (sample.file.empty()) {
      sum.add(sample.image->pixels.data(), sample.image->pixels.size());
    } else {
      sum.add_file(sample.file);
    }
  }
  return sum.describe(samples.size());
}

std::string describe_exactly(const NamedTensors& tensors) {
  Checksum sum;
  for (const auto& [name, tensor] : tensors) sum.add(tensor.raw_data(), tensor.bytes());
  return sum.describe(tensors.size());
}

}  // namespace fovea
