#include "kernels/cuda/launch.cuh"
#include "kernels/runtime/card.h"

namespace fovea::kernels {
namespace {

__global__ void empty_kernel() {}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  int current = 0;
  check_cuda(cudaGetDevice(&current));
  check_cuda(cudaDeviceGetAttribute(&value, which, current));
  return value;
}

}  // namespace

void gpu::note_resources(const void* kernel, dim3 block, size_t shared_bytes) {
  const auto threads = static_cast<int>(block.x * block.y * block.z);
  cudaFuncAttributes code{};
  check_cuda(cudaFuncGetAttributes(&code, kernel));
  int blocks = 0;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
  resource_notes->push_back({code.numRegs, shared_bytes + code.sharedSizeBytes,
                             static_cast<double>(blocks * round_up(threads, kWarpThreads)) /
                                 attribute(cudaDevAttrMaxThreadsPerMultiProcessor)});
}

Card query_card() {
  // Code built for an older card runs on a newer one, but without the newer instructions.
  cudaFuncAttributes code{};
  check_cuda(cudaFuncGetAttributes(&code, empty_kernel));
  int driver = 0;
  check_cuda(cudaDriverGetVersion(&driver));
  const bool graphs_allow_early_starts = CUDART_VERSION >= 12030 && driver >= 12030;
  return {code.ptxVersion,
          static_cast<size_t>(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)),
          attribute(cudaDevAttrMultiProcessorCount),
          static_cast<size_t>(attribute(cudaDevAttrL2CacheSize)),
          10 * attribute(cudaDevAttrComputeCapabilityMajor) +
              attribute(cudaDevAttrComputeCapabilityMinor),
          code.ptxVersion >= 90 && graphs_allow_early_starts};
}

}  // namespace fovea::kernels
