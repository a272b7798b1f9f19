#include "kernels/cuda/column_block.cuh"

namespace fovea::kernels {
namespace {

__global__ void add_up_kernel(ColumnPlan plan, const float* values, OutputView<float> total) {
  float sum = 0;
  plan.for_my_rows([&](int64_t row) { sum += values[row]; });
  sum = combine_column(sum);
  if (plan.holds_result()) total.store(0, sum);
}

}  // namespace

inline namespace FOVEA_GPU {

void add_up(const float* values, int64_t count, OutputView<float> total, const Context& context) {
  const ColumnPlan plan = ColumnPlan::for_merging(count, 1);
  launch(add_up_kernel, plan.geometry(), context.moving(4 * count + (total.accumulate ? 8 : 4)),
         plan, values, total);
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
