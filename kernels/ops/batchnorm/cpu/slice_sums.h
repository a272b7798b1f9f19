#pragma once

#include <vector>
#include "kernels/ops/batchnorm/batchnorm.h"

namespace fovea::kernels {

/// The sums of moments.h, for each slice of rows and each channel. Batchnorm's own kernel fills
/// them, or a convolution does while its results are still in the cache.
class SliceSums {
 public:
  struct Slice {
    float* pivots;
    float* sums;
    float* squares;
  };

  SliceSums(int64_t slices, int64_t channels);

  /// From that channel on.
  Slice at(int64_t slice, int64_t channel = 0) const;
  void add_rows(int64_t slice, int64_t rows) { rows_[slice] += rows; }

  void merge_into(const BatchNormStatistics& call) const;

 private:
  int64_t channels_;
  int64_t pitch_;
  Tensor values_;
  std::vector<int64_t> rows_;
};

/// Adds to the sums of a BatchNormSums. Each slice has a row of channels for each of dz,
/// dz * (x - mean) and the slope's term, and slices lie `pitch` apart.
void add_gradient_sums(const BatchNormInputs& in, const float* slices, int64_t count, int64_t pitch,
                       const Tensor& sums);

}  // namespace fovea::kernels
