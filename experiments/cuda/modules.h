// Variants from outside the program. A module is a shared library whose rows join their tables as
// it is loaded.
#pragma once

#include "tensor/device.h"
#include "tensor/support/files.h"

namespace fovea::cuda {

/// `file` is a module, or a .cpp or .cu file to compile into one. nvcc compiles a .cu file for a
/// real GPU, and otherwise it is for the emulator.
void load_variants(const Path& file, Device device);

/// The CPU's baseline, if this build has it and oneDNN is installed.
void load_onednn();

}  // namespace fovea::cuda
