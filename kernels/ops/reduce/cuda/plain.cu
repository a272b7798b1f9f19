// One kernel, launched twice for long columns: on the slices, and then on their results.
#include "kernels/cuda/column_block.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/ops/reduce/reduce.h"

namespace fovea::kernels::reduce_plain {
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
template <class T>
__global__ void reduce_kernel(ColumnPlan plan, Combine combine, const T* x, const T* factor,
                              float scale, AnyFloats y) {
  wait_for_earlier_kernels();
  const int64_t column = plan.column();
  const int64_t first = plan.matrix() * plan.rows * plan.columns + column;
  float result = combine.identity();
  plan.for_my_rows<4>([&](int64_t row) {
    const int64_t at = first + row * plan.columns;
    result = combine(result, factor != nullptr ? float{x[at]} * float{factor[at]} : float{x[at]});
  });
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
  const auto scale = static_cast<float>(call.scale);
  const ColumnPlan plan(call.x.dim(1), call.x.dim(2));
  const bool is_sliced = plan.slices > 1;
  const int64_t slice_bytes = 4 * slice_results(call);
  with_storage(call.x.dtype(), [&]<class T>(T) {
    launch(reduce_kernel<T>, plan.geometry(matrices).early(),
           is_sliced ? context.moving(call.x, call.factor, slice_bytes)
                     : context.moving(call.x, call.factor, call.y),
           plan, combine, call.x.data<T>(), call.factor.data<T>(), is_sliced ? 1 : scale,
           is_sliced ? AnyFloats(context.workspace, DType::F32) : AnyFloats(call.y));
  });
  if (!is_sliced) return;
  const ColumnPlan merge = ColumnPlan::for_merging(plan.slices, plan.columns);
  launch(reduce_kernel<float>, merge.geometry(matrices).early(),
         context.moving(slice_bytes, call.y), merge, combine, context.workspace, nullptr, scale,
         AnyFloats(call.y));
}

const Row<Reduce> row({.name = "plain",
                       .device = kThisDevice,
                       .workspace = slice_results,
                       .launch = reduce,
                       .takes_16_bits = true});

}  // namespace
}  // namespace fovea::kernels::reduce_plain
