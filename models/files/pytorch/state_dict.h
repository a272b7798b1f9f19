// The files of torch.save: .pth, .pt, .ckpt and pytorch_model.bin. Nothing in them is run.
#pragma once

#include "tensor/safetensors.h"

namespace fovea {

/// By its first bytes, or else by its name.
bool is_pytorch_file(const Path& file);

/// The state dict that the file is, or that a training checkpoint in it holds. Floats of 16 bits
/// become F32, and all integers I64.
NamedTensors load_pytorch_file(const Path& file);
NamedTensors parse_pytorch_file(std::string_view bytes);

}  // namespace fovea
