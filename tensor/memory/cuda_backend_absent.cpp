// Stands in for cuda_backend.cpp in a build without the CUDA toolkit.
#include "tensor/error.h"
#include "tensor/memory/backend.h"

namespace fovea {

DeviceStatus cuda_status() {
  return {false, "this build has no CUDA (it needs nvcc when it is configured)"};
}

Backend& cuda_backend() { fail("cannot use device cuda: {}", cuda_status().description); }

}  // namespace fovea
