// The second half of batchnorm's sums, either way: adding up the slices of rows. The first half is
// a kernel of its own, or the epilogue of the convolution next to it.
#pragma once

#include "kernels/ops/batchnorm/cuda/formulas.cuh"
#include "kernels/ops/batchnorm/moments.h"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Of one channel in one slice of rows. The sums are of value - pivot; see moments.h.
struct alignas(16) SliceMoments {
  float rows;
  float pivot;
  float sum;
  float squares;
};

/// `moments` is [slices, channels].
void merge_moments(const SliceMoments* moments, int64_t slices, const BatchNormStatistics& call,
                   const Context& context);

/// `sums` is [slices, channels].
void merge_gradients(const GradientSums* sums, int64_t slices, int64_t channels,
                     GradientSums* totals, const Context& context);

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
