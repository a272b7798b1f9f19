// A thread for each element, which needs no generator state of its own.
#include "kernels/cuda/launch.cuh"
#include "kernels/ops/dropout/dropout.h"

namespace fovea::kernels::dropout_plain {
namespace {

template <class T>
__global__ void mask_kernel(uint64_t seed, const int64_t* counter, int32_t threshold, float kept,
                            int64_t size, T* mask) {
  const int64_t i = thread_item();
  if (i < size) mask[i] = DropoutKey(seed, *counter).hash(i) < threshold ? 0 : kept;
}

void draw_mask(const DropoutMask& call, const Context& context) {
  with_storage(call.mask.dtype(), [&]<class T>(T) {
    launch(mask_kernel<T>, thread_each(call.mask.size()), context, call.seed,
           call.counter.data<int64_t>(), call.threshold(), call.kept_value(), call.mask.size(),
           call.mask.data<T>());
  });
}

const Row<DropoutMask> row(
    {.name = "plain", .device = kThisDevice, .launch = draw_mask, .takes_16_bits = true});

}  // namespace
}  // namespace fovea::kernels::dropout_plain
