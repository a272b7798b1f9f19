// The second half of batchnorm's statistics. The first is a kernel of its own, or the epilogue of
// the convolution before it.
#pragma once

#include "kernels/batchnorm/moments.h"
#include "kernels/cuda/launch.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Of one channel in one slice of rows. The sums are of value - pivot; see moments.h.
struct alignas(16) SliceMoments {
  float rows;
  float pivot;
  float sum;
  float squares;
};
constexpr int64_t kSliceMomentFloats = 4;

/// `moments` is [slices, channels].
void merge_moments(const SliceMoments* moments, int64_t slices, const BatchNormStatistics& call,
                   const Context& context);

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
