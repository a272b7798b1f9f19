// Built only with CUDA. It is apart from launch.cuh so that nvcc need not compile fmt.
#include <cuda_runtime_api.h>

#include "tensor/error.h"

namespace fovea::kernels {
inline namespace gpu {

void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, which a later call would report as its own.
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    fail("this build has no code for this GPU and driver: remove build/ and build on this machine");
  }
  fail("the launch failed: {}", cudaGetErrorString(status));
}

}  // namespace gpu
}  // namespace fovea::kernels
