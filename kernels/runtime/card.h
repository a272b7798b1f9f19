#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <string_view>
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

/// What a launch takes of a multiprocessor.
struct KernelResources {
  int registers = 0;  ///< Of a thread. The emulator does not know them.
  size_t shared_bytes = 0;
  double occupancy = 0;
};

/// If set, it gets an entry for each launch.
inline std::vector<KernelResources>* resource_notes = nullptr;

/// While it lives, Nsight shows an NVTX range of this name. It is nothing in a build without CUDA.
class ProfilerRange {
 public:
  explicit ProfilerRange(std::string_view name);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();
};

Card card_of(Device device);

/// The real one. Only a build with CUDA has it.
Card query_card();

}  // namespace fovea::kernels
