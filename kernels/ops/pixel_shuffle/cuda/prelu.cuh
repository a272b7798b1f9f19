// What both rungs of pixel shuffle do about PReLU.
#pragma once

#include "kernels/activation.h"
#include "kernels/cuda/column_block.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/ops/pixel_shuffle/pixel_shuffle.h"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

template <class T>
struct ShuffleView {
  ShuffleView(const PixelShuffle& call, const Context& context)
      : deep(call.deep),
        wide(call.wide()),
        factor(call.factor),
        to_wide(call.to_wide),
        from(call.from.data<T>()),
        slope(call.slope.data()),
        x(call.x.data<T>()),
        to(call.to),
        block_sums(call.dslope.tensor ? context.workspace : nullptr) {}

  /// A block is one column of threads, so that it can add up their terms of the slope's gradient.
  static Geometry geometry(int64_t items) {
    return {blocks_for(items, kBlockThreads), dim3(1, kBlockThreads),
            kBlockThreads * sizeof(float)};
  }
  __device__ static int64_t item() { return int64_t{blockIdx.x} * kBlockThreads + threadIdx.y; }

  __device__ Activation prelu() const {
    return Activation::leaky_relu(slope != nullptr ? *slope : 1);
  }

  /// Every thread must call it.
  __device__ void store_slope_sum(float term) const {
    if (block_sums == nullptr) return;
    const float sum = combine_column(term);
    if (threadIdx.y == 0) block_sums[blockIdx.x] = sum;
  }

  Nhwc deep;
  Nhwc wide;
  int64_t factor;
  bool to_wide;
  const T* from;
  const float* slope;
  const T* x;
  OutputView<T> to;
  float* block_sums;
};

/// Room for each block's term of the slope's gradient.
inline int64_t slope_floats(const PixelShuffle& call) {
  return call.dslope.tensor ? ceil_div(call.deep.size(), kBlockThreads) : 0;
}

/// For a kernel whose threads each move so many values.
template <class T>
void launch_shuffle(void (*kernel)(ShuffleView<T>), int values, const PixelShuffle& call,
                    const Context& context) {
  const Geometry geometry = ShuffleView<T>::geometry(call.deep.size() / values);
  const int64_t sums = call.dslope.tensor ? geometry.grid.x : 0;
  launch(kernel, geometry, context.moving(call.from, call.slope, call.x, call.to, 4 * sums),
         ShuffleView<T>(call, context));
  if (sums > 0) add_up(context.workspace, sums, OutputView<float>(call.dslope), context);
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
