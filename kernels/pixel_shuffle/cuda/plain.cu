// Pixel shuffle with a thread for each value of the wide tensor. Neighbouring threads use deep
// values that lie factor^2 apart, so most of each sector that they touch there goes to waste.
#include "kernels/pixel_shuffle/cuda/prelu.cuh"

namespace fovea::kernels {
namespace {

/// Returns its term of the slope's gradient.
__device__ float move_value(const ShuffleView& view, int64_t wide_index) {
  const int64_t factor = view.factor;
  const auto [image, row, column, channel] = view.wide.position(wide_index);
  const int64_t deep_index =
      view.deep.index(image, row / factor, column / factor,
                      (channel * factor + row % factor) * factor + column % factor);
  if (view.to_wide) {
    view.to.store(wide_index, view.prelu().apply(view.from[deep_index]));
    return 0;
  }
  const float x = view.x != nullptr ? view.x[deep_index] : 1;
  view.to.store(deep_index, view.from[wide_index] * view.prelu().derivative(x));
  return view.from[wide_index] * fminf(x, 0);
}

__global__ void shuffle_kernel(ShuffleView view) {
  const int64_t item = ShuffleView::item();
  view.store_slope_sum(item < view.wide.size() ? move_value(view, item) : 0);
}

const Row<PixelShuffle> row(shuffle_variant<shuffle_kernel, 1>("plain", 1, nullptr));

}  // namespace
}  // namespace fovea::kernels
