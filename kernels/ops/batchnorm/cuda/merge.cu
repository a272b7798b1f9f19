#include "kernels/ops/batchnorm/cuda/merge.cuh"

#include "kernels/cuda/column_block.cuh"

namespace fovea::kernels {
namespace {

constexpr int kBatch = 8;

struct Totals {
  __device__ Totals& operator+=(const Totals& other) {
    rows += other.rows;
    sum += other.sum;
    squares += other.squares;
    return *this;
  }

  double rows;
  double sum;
  double squares;
};

/// Each slice's sums move to the first slice's pivot, in double precision, and then just add up.
__global__ void merge_moments_kernel(ColumnPlan plan, const SliceMoments* moments,
                                     StatisticsView out) {
  wait_for_earlier_kernels();
  let_next_kernel_start();
  const int64_t channel = plan.column();
  const double pivot = channel < plan.columns ? moments[channel].pivot : 0;
  Totals totals{};
  const auto load = [&](int64_t slice) { return moments[slice * plan.columns + channel]; };
  plan.for_my_rows_in_batches<kBatch>(load, [&](int64_t /*slice*/, const SliceMoments& part) {
    const double shift = part.pivot - pivot;
    totals += {part.rows, part.sum + part.rows * shift,
               part.squares + shift * (2 * part.sum + part.rows * shift)};
  });
  totals = combine_column(totals);
  if (!plan.holds_result()) return;
  const double offset = totals.sum / totals.rows;
  out.store(channel, {totals.rows, pivot + offset, totals.squares - offset * totals.sum});
}

__global__ void merge_gradients_kernel(ColumnPlan plan, const GradientSums* sums,
                                       GradientSums* totals) {
  wait_for_earlier_kernels();
  let_next_kernel_start();
  GradientSums total{};
  const auto load = [&](int64_t slice) { return sums[slice * plan.columns + plan.column()]; };
  plan.for_my_rows_in_batches<kBatch>(
      load, [&](int64_t /*slice*/, const GradientSums& part) { total += part; });
  total = combine_column(total);
  if (plan.holds_result()) totals[plan.column()] = total;
}

}  // namespace

inline namespace FOVEA_GPU {

void merge_moments(const SliceMoments* moments, int64_t slices, const BatchNormStatistics& call,
                   const Context& context) {
  const ColumnPlan plan = ColumnPlan::for_merging(slices, call.mean.size());
  launch(merge_moments_kernel, plan.geometry<Totals>().early(),
         context.moving(16 * slices * plan.columns, call.mean, call.variance,
                        Output{call.running_mean, true}, Output{call.running_variance, true},
                        Output{call.batches, true}),
         plan, moments, StatisticsView(call));
}

void merge_gradients(const GradientSums* sums, int64_t slices, int64_t channels,
                     GradientSums* totals, const Context& context) {
  const ColumnPlan plan = ColumnPlan::for_merging(slices, channels);
  launch(merge_gradients_kernel, plan.geometry<GradientSums>().early(),
         context.moving(16 * (slices + 1) * channels), plan, sums, totals);
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
