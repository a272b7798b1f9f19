// Pixel shuffle by 2 with 16-byte accesses. Sixteen neighbouring deep values are four channels of
// four wide pixels, so a thread loads four vectors, transposes them in registers, and stores four.
#include "kernels/cuda/pack.cuh"
#include "kernels/pixel_shuffle/cuda/prelu.cuh"

namespace fovea::kernels {
namespace {

using Four = Pack<4>;

struct Places {
  __device__ Places(const ShuffleView& view, int64_t item)
      : first_deep(16 * item), wide(view.wide) {
    const Position at = view.deep.position(first_deep);
    first_wide = wide.index(at.image, 2 * at.row, 2 * at.column, at.channel / 4);
  }

  __device__ int64_t of_channel(int64_t channel) const { return first_deep + 4 * channel; }
  __device__ int64_t of_corner(int corner) const {
    return first_wide + wide.index(0, corner / 2, corner % 2, 0);
  }

  int64_t first_deep;
  int64_t first_wide;
  Nhwc wide;
};

__device__ void spread(const ShuffleView& view, const Places& places) {
  const Activation prelu = view.prelu();
  Four corners[4];
#pragma unroll
  for (int channel = 0; channel < 4; ++channel) {
    const Four values = Four::load(view.from + places.of_channel(channel));
#pragma unroll
    for (int corner = 0; corner < 4; ++corner)
      corners[corner][channel] = prelu.apply(values[corner]);
  }
#pragma unroll
  for (int corner = 0; corner < 4; ++corner)
    corners[corner].store(view.to, places.of_corner(corner));
}

/// Returns its terms of the slope's gradient.
__device__ float collect(const ShuffleView& view, const Places& places) {
  const Activation prelu = view.prelu();
  Four corners[4];
#pragma unroll
  for (int corner = 0; corner < 4; ++corner)
    corners[corner] = Four::load(view.from + places.of_corner(corner));
  float slope_sum = 0;
#pragma unroll
  for (int channel = 0; channel < 4; ++channel) {
    const Four x = view.x != nullptr ? Four::load(view.x + places.of_channel(channel)) : Four{};
    Four gradient;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      gradient[corner] = corners[corner][channel] * prelu.derivative(x[corner]);
      slope_sum += corners[corner][channel] * fminf(x[corner], 0);
    }
    gradient.store(view.to, places.of_channel(channel));
  }
  return slope_sum;
}

__global__ void shuffle_kernel(ShuffleView view) {
  const int64_t item = ShuffleView::item();
  const bool has_work = 16 * item < view.deep.size();
  if (has_work && view.to_wide) spread(view, Places(view, item));
  view.store_slope_sum(has_work && !view.to_wide ? collect(view, Places(view, item)) : 0);
}

bool supports(const PixelShuffle& call) {
  return call.factor == 2 && call.deep.channels % 16 == 0 && operands_are_aligned(call);
}

const Row<PixelShuffle> row(shuffle_variant<shuffle_kernel, 16>("vectors", 2, supports));

}  // namespace
}  // namespace fovea::kernels
