// Each slice's sums move to the first slice's pivot, in double precision, and then just add up.
#include "kernels/batchnorm/cuda/merge_moments.cuh"

#include "kernels/cuda/column_block.cuh"

namespace fovea::kernels {
namespace {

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

__global__ void merge_kernel(ColumnPlan plan, const SliceMoments* moments, StatisticsView out) {
  const int64_t channel = plan.column();
  const double pivot = channel < plan.columns ? moments[channel].pivot : 0;
  Totals totals{};
  plan.for_my_rows([&](int64_t slice) {
    const SliceMoments part = moments[slice * plan.columns + channel];
    const double shift = part.pivot - pivot;
    totals += {part.rows, part.sum + part.rows * shift,
               part.squares + shift * (2 * part.sum + part.rows * shift)};
  });
  totals = combine_column(totals);
  if (!plan.holds_result()) return;
  const double offset = totals.sum / totals.rows;
  out.store(channel, {totals.rows, pivot + offset, totals.squares - offset * totals.sum});
}

}  // namespace

inline namespace FOVEA_GPU {

void merge_moments(const SliceMoments* moments, int64_t slices, const BatchNormStatistics& call,
                   const Context& context) {
  const ColumnPlan plan = ColumnPlan::for_merging(slices, call.mean.size());
  launch(merge_kernel, plan.geometry<Totals>(), context, plan, moments, StatisticsView(call));
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
