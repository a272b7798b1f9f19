// The safetensors format: an 8-byte header length, a JSON header, then the tensors' bytes.
#pragma once

#include <map>
#include <string>

#include "tensor/support/files.h"
#include "tensor/tensor.h"

namespace fovea {

using NamedTensors = std::map<std::string, Tensor>;

struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

enum class Reading : uint8_t { Everything, MetadataOnly };

/// Reads every tensor to the CPU, F16 and BF16 as F32. Sizes are checked against the file before
/// any is allocated.
TensorFile load_safetensors(const Path& path, Reading reading = Reading::Everything);

/// InFp16 halves the F32 tensors of two axes or more.
/// The small ones, such as variances, stay exact.
enum class Stored : uint8_t { Exactly, InFp16 };

void save_safetensors(const Path& path, const TensorFile& contents,
                      Stored stored = Stored::Exactly);

}  // namespace fovea
