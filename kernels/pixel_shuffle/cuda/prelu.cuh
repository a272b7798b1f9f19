// What both rungs of pixel shuffle do about PReLU.
#pragma once

#include "kernels/activation.h"
#include "kernels/cuda/column_block.cuh"
#include "kernels/pixel_shuffle/pixel_shuffle.h"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

struct ShuffleView {
  ShuffleView(const PixelShuffle& call, const Context& context)
      : deep(call.deep),
        wide(call.wide()),
        factor(call.factor),
        to_wide(call.to_wide),
        from(call.from.data()),
        slope(call.slope.data()),
        x(call.x.data()),
        to(call.to),
        block_sums(call.dslope.tensor ? context.workspace : nullptr) {}

  /// A block is one column of threads, so that it can add up their terms of the slope's gradient.
  static Geometry geometry(int64_t items) {
    return {blocks_for(items, kBlockThreads), dim3(1, kBlockThreads),
            kBlockThreads * sizeof(float)};
  }
  __device__ static int64_t item() { return int64_t{blockIdx.x} * kBlockThreads + threadIdx.y; }

  __device__ Activation prelu() const { return {slope != nullptr ? *slope : 1}; }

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
  const float* from;
  const float* slope;
  const float* x;
  OutputView<float> to;
  float* block_sums;
};

/// A row for a kernel whose threads each move kValues values.
template <void (*kKernel)(ShuffleView), int kValues>
Variant<PixelShuffle> shuffle_variant(const char* name, int rung,
                                      bool (*supports)(const PixelShuffle&)) {
  const auto workspace = [](const PixelShuffle& call) {
    return call.dslope.tensor ? ceil_div(call.deep.size() / kValues, kBlockThreads) : 0;
  };
  const auto launcher = [](const PixelShuffle& call, const Context& context) {
    const Geometry geometry = ShuffleView::geometry(call.deep.size() / kValues);
    launch(kKernel, geometry, context, ShuffleView(call, context));
    if (call.dslope.tensor)
      add_up(context.workspace, geometry.grid.x, 1, OutputView<float>(call.dslope), context);
  };
  return {name, kThisDevice, rung, supports, workspace, launcher};
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
