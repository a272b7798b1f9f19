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
  void set_rows(int64_t slice, int64_t rows) { rows_[slice] = rows; }

  void merge_into(const BatchNormStatistics& call) const;

 private:
  int64_t channels_;
  int64_t pitch_;
  Tensor values_;
  std::vector<int64_t> rows_;
};

}  // namespace fovea::kernels
