#include "kernels/cuda/launch.cuh"
#include "kernels/ops/counter/counter.h"

namespace fovea::kernels::counter_plain {
namespace {

__global__ void increment_kernel(int64_t size, int64_t* counters, const int32_t* unless) {
  const int64_t i = thread_item();
  if (i < size && (unless == nullptr || *unless == 0)) counters[i] += 1;
}

void increment(const Increment& call, const Context& context) {
  launch(increment_kernel, thread_each(call.counters.size()),
         context.moving(Output{call.counters, true}, call.unless), call.counters.size(),
         call.counters.data<int64_t>(), call.unless.data<int32_t>());
}

const Row<Increment> row({.name = "plain", .device = kThisDevice, .launch = increment});

}  // namespace
}  // namespace fovea::kernels::counter_plain
