// Pixel shuffle with a thread for each value of the wide tensor. Neighbouring threads use deep
// values that lie factor^2 apart, so most of each sector that they touch there goes to waste.
#include "kernels/ops/pixel_shuffle/cuda/prelu.cuh"

namespace fovea::kernels::pixel_shuffle_plain {
namespace {

/// Returns its term of the slope's gradient.
template <class T>
__device__ float move_value(const ShuffleView<T>& view, int64_t wide_index) {
  const int64_t factor = view.factor;
  const auto [image, row, column, channel] = view.wide.position(wide_index);
  const int64_t deep_index =
      view.deep.index(image, row / factor, column / factor,
                      (channel * factor + row % factor) * factor + column % factor);
  if (view.to_wide) {
    view.to.store(wide_index, view.prelu().apply(float{view.from[deep_index]}));
    return 0;
  }
  const float x = view.x != nullptr ? float{view.x[deep_index]} : 1;
  view.to.store(deep_index, view.from[wide_index] * view.prelu().derivative(x));
  return view.from[wide_index] * fminf(x, 0);
}

template <class T>
__global__ void shuffle_kernel(ShuffleView<T> view) {
  const int64_t item = ShuffleView<T>::item();
  view.store_slope_sum(item < view.wide.size() ? move_value(view, item) : 0);
}

void shuffle(const PixelShuffle& call, const Context& context) {
  with_storage(call.from.dtype(),
               [&]<class T>(T) { launch_shuffle<T>(shuffle_kernel<T>, 1, call, context); });
}

const Row<PixelShuffle> row({.name = "plain",
                             .device = kThisDevice,
                             .workspace = slope_floats,
                             .launch = shuffle,
                             .takes_16_bits = true});

}  // namespace
}  // namespace fovea::kernels::pixel_shuffle_plain
