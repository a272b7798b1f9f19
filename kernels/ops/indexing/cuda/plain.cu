// A thread for each value that is gathered, and for each column that is searched or added to.
#include "kernels/cuda/launch.cuh"
#include "kernels/ops/indexing/indexing.h"

namespace fovea::kernels::indexing_plain {
namespace {

__global__ void argmax_kernel(int64_t columns, int64_t length, int64_t inner, const float* x,
                              int32_t* positions) {
  const int64_t i = thread_item();
  if (i < columns)
    positions[i] = ArgMax::of_column(x + i / inner * length * inner + i % inner, length, inner);
}

__global__ void gather_kernel(PositionView<float> view) {
  const int64_t row = thread_item() / view.inner;
  if (row < view.outer * view.count)
    view.gather(row / view.count, row % view.count, thread_item() % view.inner);
}

__global__ void scatter_kernel(PositionView<float> view) {
  const int64_t i = thread_item();
  if (i < view.outer * view.inner) view.scatter(i / view.inner, i % view.inner);
}

void argmax(const ArgMax& call, const Context& context) {
  launch(argmax_kernel, thread_each(call.positions.size()), context, call.positions.size(),
         call.x.dim(1), call.x.dim(2), call.x.data(), call.positions.data<int32_t>());
}

void gather(const Gather& call, const Context& context) {
  const PositionView<float> view(call);
  if (call.is_gradient)
    return launch(scatter_kernel, thread_each(view.outer * view.inner), context, view);
  launch(gather_kernel, thread_each(call.to.tensor.size()), context, view);
}

const Row<ArgMax> argmax_row({.name = "plain", .device = kThisDevice, .launch = argmax});
const Row<Gather> gather_row({.name = "plain", .device = kThisDevice, .launch = gather});

}  // namespace
}  // namespace fovea::kernels::indexing_plain
