// Apart from CuTe, whose macros for CUDA's keywords are not the emulator's.
#include "kernels/cuda/warpgroup.cuh"

uint64_t fovea_descriptor(const void* tile, unsigned panel_bytes) {
  return fovea::kernels::ptx::describe_factor(static_cast<const fovea::kernels::uint4*>(tile),
                                              panel_bytes);
}
