// How the CPU and CUDA variants get a variance in one pass over x without losing it.
//
// mean(x^2) - mean(x)^2 cancels to nothing in floats when the mean is large. So each slice of rows
// sums x - pivot and its square, the pivot being the slice's first value, and the slices are then
// moved to one pivot and added in double precision.
#pragma once

#include "kernels/ops/batchnorm/batchnorm.h"

namespace fovea::kernels {

struct Moments {
  double count = 0;
  double mean = 0;
  double spread = 0;  ///< The sum of squared distances from the mean.
};

struct StatisticsView {
  explicit StatisticsView(const BatchNormStatistics& call)
      : momentum(call.momentum),
        mean(call.mean.data()),
        variance(call.variance.data()),
        running_mean(call.running_mean.data()),
        running_variance(call.running_variance.data()),
        batches(call.batches.data<int64_t>()) {}

  FOVEA_HOST_DEVICE void store(int64_t channel, const Moments& moments) const {
    const double spread = moments.spread < 0 ? 0 : moments.spread;
    mean[channel] = static_cast<float>(moments.mean);
    variance[channel] = static_cast<float>(spread / moments.count);
    if (batches != nullptr && channel == 0) *batches += 1;
    if (running_mean == nullptr) return;
    const auto unbiased = static_cast<float>(spread / (moments.count - 1));
    running_mean[channel] += momentum * (mean[channel] - running_mean[channel]);
    running_variance[channel] += momentum * (unbiased - running_variance[channel]);
  }

  float momentum;
  float* mean;
  float* variance;
  float* running_mean;
  float* running_variance;
  int64_t* batches;
};

}  // namespace fovea::kernels
