#include "kernels/ops/batchnorm/cpu/slice_sums.h"

#include <cmath>

#include "kernels/cpu/targets.h"
#include "kernels/ops/batchnorm/moments.h"
#include "kernels/runtime/parallel.h"

namespace fovea::kernels {

SliceSums::SliceSums(int64_t slices, int64_t channels)
    : channels_(channels),
      pitch_(round_up(channels, kWidestVector)),
      values_(Tensor::empty({slices, 3, pitch_})),
      rows_(slices) {}

SliceSums::Slice SliceSums::at(int64_t slice, int64_t channel) const {
  float* first = values_.data() + 3 * slice * pitch_ + channel;
  return {first, first + pitch_, first + 2 * pitch_};
}

void SliceSums::merge_into(const BatchNormStatistics& call) const {
  const StatisticsView out(call);
  const int64_t grain = round_up(grain_for(3 * std::ssize(rows_)), kWidestVector);
  parallel_ranges(channels_, grain, [&](int64_t begin, int64_t end) {
    const float* pivots = at(0, begin).pivots;
    std::vector<double> sums(end - begin);
    std::vector<double> squares(end - begin);
    double count = 0;
    for (int64_t slice = 0; slice < std::ssize(rows_); ++slice) {
      const Slice part = at(slice, begin);
      const auto rows = static_cast<double>(rows_[slice]);
      count += rows;
      for (int64_t c = 0; c < end - begin; ++c) {
        const double shift = double{part.pivots[c]} - pivots[c];
        sums[c] += part.sums[c] + rows * shift;
        squares[c] += part.squares[c] + shift * (2 * part.sums[c] + rows * shift);
      }
    }
    for (int64_t c = 0; c < end - begin; ++c) {
      out.store(begin + c,
                {count, pivots[c] + sums[c] / count, squares[c] - sums[c] * sums[c] / count});
    }
  });
}

void add_gradient_sums(const BatchNormInputs& in, const float* slices, int64_t count, int64_t pitch,
                       const Tensor& sums) {
  const int64_t channels = in.channels();
  const float* variance = in.variance.data();
  const int64_t grain = round_up(grain_for(count), kWidestVector);
  parallel_ranges(channels, grain, [&, to = sums.data()](int64_t begin, int64_t end) {
    for (int64_t term = 0; term < 3; ++term) {
      std::vector<double> totals(end - begin);
      for (int64_t slice = 0; slice < count; ++slice) {
        const float* part = slices + slice * pitch + term * channels + begin;
        for (int64_t c = 0; c < end - begin; ++c) totals[c] += part[c];
      }
      for (int64_t c = begin; c < end; ++c) {
        const double deviation = term == 1 ? std::sqrt(double{variance[c]} + in.epsilon) : 1;
        to[4 * c + term] += static_cast<float>(totals[c - begin] / deviation);
      }
    }
  });
}

}  // namespace fovea::kernels
