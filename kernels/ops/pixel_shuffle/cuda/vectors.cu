// Pixel shuffle by 2 with 16-byte accesses. Four neighbouring deep vectors hold one vector of each
// of four wide pixels, so a thread loads four, transposes them in registers, and stores four.
#include "kernels/ops/pixel_shuffle/cuda/prelu.cuh"

namespace fovea::kernels::pixel_shuffle_vectors {
namespace {

/// A thread's values. Deep value j is channel j / 4 of corner j % 4.
template <class T>
struct Places {
  static constexpr int kWidth = kVector<T>;
  using Vector = Pack<kWidth>;

  __device__ Places(const ShuffleView<T>& view, int64_t item)
      : first_deep(item * 4 * kWidth), wide(view.wide) {
    const Position at = view.deep.position(first_deep);
    first_wide = wide.index(at.image, 2 * at.row, 2 * at.column, at.channel / 4);
  }

  __device__ int64_t of_deep(int64_t vector) const { return first_deep + kWidth * vector; }
  __device__ int64_t of_corner(int corner) const {
    return first_wide + wide.index(0, corner / 2, corner % 2, 0);
  }

  int64_t first_deep;
  int64_t first_wide;
  Nhwc wide;
};

template <class T>
__device__ void spread(const ShuffleView<T>& view, const Places<T>& places) {
  using Vector = typename Places<T>::Vector;
  const Activation prelu = view.prelu();
  Vector corners[4];
#pragma unroll
  for (int vector = 0; vector < 4; ++vector) {
    const Vector values = Vector::load(view.from + places.of_deep(vector));
#pragma unroll
    for (int i = 0; i < kVector<T>; ++i)
      corners[i % 4][(vector * kVector<T> + i) / 4] = prelu.apply(values[i]);
  }
#pragma unroll
  for (int corner = 0; corner < 4; ++corner)
    corners[corner].store(view.to, places.of_corner(corner));
}

/// Returns its terms of the slope's gradient.
template <class T>
__device__ float collect(const ShuffleView<T>& view, const Places<T>& places) {
  using Vector = typename Places<T>::Vector;
  const Activation prelu = view.prelu();
  Vector corners[4];
#pragma unroll
  for (int corner = 0; corner < 4; ++corner)
    corners[corner] = Vector::load(view.from + places.of_corner(corner));
  float slope_sum = 0;
#pragma unroll
  for (int vector = 0; vector < 4; ++vector) {
    const Vector x = view.x != nullptr ? Vector::load(view.x + places.of_deep(vector)) : Vector{};
    Vector gradient;
#pragma unroll
    for (int i = 0; i < kVector<T>; ++i) {
      const float upstream = corners[i % 4][(vector * kVector<T> + i) / 4];
      gradient[i] = upstream * prelu.derivative(x[i]);
      slope_sum += upstream * fminf(x[i], 0);
    }
    gradient.store(view.to, places.of_deep(vector));
  }
  return slope_sum;
}

template <class T>
__global__ void shuffle_kernel(ShuffleView<T> view) {
  const int64_t item = ShuffleView<T>::item();
  const bool has_work = item * 4 * kVector<T> < view.deep.size();
  if (has_work && view.to_wide) spread(view, Places<T>(view, item));
  view.store_slope_sum(has_work && !view.to_wide ? collect(view, Places<T>(view, item)) : 0);
}

void shuffle(const PixelShuffle& call, const Context& context) {
  with_storage(call.from.dtype(), [&]<class T>(T) {
    launch_shuffle<T>(shuffle_kernel<T>, 4 * kVector<T>, call, context);
  });
}

bool supports(const PixelShuffle& call) {
  return call.factor == 2 && call.wide().channels * size_of(call.from.dtype()) % 16 == 0 &&
         operands_are_aligned(call);
}

PixelShuffle example(Example& draw) {
  draw.use_packs_of(16 / size_of(draw.storage()));
  return PixelShuffle::example(draw);
}

const Row<PixelShuffle> row({.name = "vectors",
                             .device = kThisDevice,
                             .rung = 2,
                             .supports = supports,
                             .workspace = slope_floats,
                             .launch = shuffle,
                             .example = example,
                             .takes_16_bits = true});

}  // namespace
}  // namespace fovea::kernels::pixel_shuffle_vectors
