#pragma once

#include <cstddef>
#include <string>

#include "tensor/device.h"

namespace fovea::kernels {

/// What kernels need to know of a GPU, real or emulated.
struct Card {
  std::string name() const { return "sm_" + std::to_string(architecture); }

  /// Such as 86. On a real card, no higher than what this build's code was compiled for.
  int architecture;
  size_t shared_bytes_per_block;
  int multiprocessors;
  size_t l2_bytes = 0;
  int hardware_architecture = architecture;
  bool starts_kernels_early = false;
};

Card card_of(Device device);

/// The real one. Only a build with CUDA has it.
Card query_card();

}  // namespace fovea::kernels
