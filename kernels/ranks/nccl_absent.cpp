#include "kernels/ranks/transport.h"
#include "tensor/error.h"

namespace fovea::ranks::nccl {

void choose_gpu(int /*nth*/) {}

PendingSum start_sum(const Tensor& /*tensor*/) {
  fail("this Fovea was built without NCCL, which several GPUs need: install it and build again");
}

}  // namespace fovea::ranks::nccl
