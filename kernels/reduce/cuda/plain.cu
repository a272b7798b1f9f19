// One kernel, launched twice for long columns: on the slices, and then on their results.
#include "kernels/cuda/column_block.cuh"
#include "kernels/reduce/reduce.h"

namespace fovea::kernels {
namespace {

struct Combine {
  __device__ float identity() const { return kind == ReduceKind::Sum ? 0 : -INFINITY; }
  __device__ float operator()(float a, float b) const {
    if (kind == ReduceKind::Sum) return a + b;
    return b > a || isnan(b) ? b : a;
  }

  ReduceKind kind;
};

/// Writes [matrices, slices, columns].
__global__ void reduce_kernel(ColumnPlan plan, Combine combine, const float* x, float scale,
                              OutputView<float> y) {
  const int64_t column = plan.column();
  const float* matrix = x + plan.matrix() * plan.rows * plan.columns;
  float result = combine.identity();
  plan.for_my_rows(
      [&](int64_t row) { result = combine(result, matrix[row * plan.columns + column]); });
  result = combine_column(result, combine);
  if (plan.holds_result()) {
    y.store((plan.matrix() * plan.slices + blockIdx.y) * plan.columns + column, result * scale);
  }
}

int64_t slice_results(const Reduce& call) {
  const ColumnPlan plan(call.x.dim(1), call.x.dim(2));
  return plan.slices > 1 ? call.y.tensor.size() * plan.slices : 0;
}

void reduce(const Reduce& call, const Context& context) {
  const int64_t matrices = call.x.dim(0);
  const Combine combine{call.kind};
  ColumnPlan plan(call.x.dim(1), call.x.dim(2));
  const float* x = call.x.data();
  if (plan.slices > 1) {
    launch(reduce_kernel, plan.geometry(matrices), context, plan, combine, x, 1,
           OutputView(context.workspace));
    x = context.workspace;
    plan = ColumnPlan::for_merging(plan.slices, plan.columns);
  }
  launch(reduce_kernel, plan.geometry(matrices), context, plan, combine, x,
         static_cast<float>(call.scale), OutputView<float>(call.y));
}

const Row<Reduce> row(
    {.name = "plain", .device = kThisDevice, .workspace = slice_results, .launch = reduce});

}  // namespace
}  // namespace fovea::kernels
