// Pixel shuffle a pixel at a time. At the usual factor of 2 it is a four-way interleave, which
// vector shuffles do; other factors move single values.
#include <numeric>

#include "kernels/ops/pixel_shuffle/pixel_shuffle.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/pixel_shuffle/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// One deep pixel and the square of wide pixels that it becomes.
struct Square {
  int64_t deep;
  int64_t wide;
  int64_t wide_row_floats;
  int64_t channels;
  int64_t factor;

  int64_t corner(int64_t i, int64_t j) const { return wide + i * wide_row_floats + j * channels; }
};

void spread_by_two(const Square& square, const float* deep, OutputView<float> wide) {
  for_each_vector(0, square.channels, [&](auto d, int64_t c) HWY_ATTR {
    hn::Vec<decltype(d)> parts[4];
    hn::LoadInterleaved4(d, deep + 4 * c, parts[0], parts[1], parts[2], parts[3]);
    for (int k = 0; k < 4; ++k) {
      float* to = wide.data + square.corner(k / 2, k % 2) + c;
      fetch_beyond(to);
      store(d, parts[k], to, wide.accumulate);
    }
  });
}

void collect_by_two(const Square& square, const float* wide, float* deep) {
  for_each_vector(0, square.channels, [&](auto d, int64_t c) HWY_ATTR {
    const auto part = [&](int i, int j)
                          HWY_ATTR { return load_streaming(d, wide + square.corner(i, j) + c); };
    hn::StoreInterleaved4(part(0, 0), part(0, 1), part(1, 0), part(1, 1), d, deep + 4 * c);
  });
}

/// Calls move(place in the deep pixel, index in the wide tensor) for each value.
template <class Move>
void move_singly(const Square& square, const Move& move) {
  const int64_t area = square.factor * square.factor;
  for (int64_t k = 0; k < area; ++k) {
    const int64_t corner = square.corner(k / square.factor, k % square.factor);
    for (int64_t c = 0; c < square.channels; ++c) move(c * area + k, corner + c);
  }
}

/// The tensors of a call, and a deep pixel's worth of memory to work in.
struct Mover {
  explicit Mover(const PixelShuffle& call)
      : from(call.from.data()),
        x(call.x.data()),
        to(call.to),
        slope(call.slope.data()),
        pixel(call.deep.channels) {}

  void forward(const Square& square) {
    const float* deep = from + square.deep;
    if (slope != nullptr) {
      for_each_vector(0, std::ssize(pixel),
                      [&, prelu = Activation::leaky_relu(*slope)](auto d, int64_t c) HWY_ATTR {
                        hn::StoreU(rectify(d, load_streaming(d, deep + c), prelu), d, &pixel[c]);
                      });
      deep = pixel.data();
    }
    if (square.factor == 2) return spread_by_two(square, deep, to);
    move_singly(square, [&](int64_t place, int64_t wide) { to.store(wide, deep[place]); });
  }

  /// Adds this pixel's terms of the slope's gradient to `slope_sums`, one for each channel.
  void backward(const Square& square, float* slope_sums) {
    if (square.factor == 2) {
      collect_by_two(square, from, pixel.data());
    } else {
      move_singly(square, [&](int64_t place, int64_t wide) { pixel[place] = from[wide]; });
    }
    const Activation prelu = Activation::leaky_relu(slope != nullptr ? *slope : 1);
    for_each_vector(0, std::ssize(pixel), [&](auto d, int64_t c) HWY_ATTR {
      auto gradient = hn::LoadU(d, &pixel[c]);
      if (slope != nullptr) {
        const auto input = load_streaming(d, x + square.deep + c);
        store(d, hn::Mul(gradient, hn::Min(input, hn::Zero(d))), slope_sums + c, true);
        gradient = hn::Mul(gradient, rectifier_derivative(d, input, prelu));
      }
      fetch_beyond(to.data + square.deep + c);
      store(d, gradient, to.data + square.deep + c, to.accumulate);
    });
  }

  const float* from;
  const float* x;
  OutputView<float> to;
  const float* slope;
  std::vector<float> pixel;
};

void shuffle(const PixelShuffle& call, const Context& /*context*/) {
  const Nhwc deep = call.deep;
  const Nhwc wide = call.wide();
  const int64_t pixels = deep.size() / deep.channels;
  const int64_t grain = grain_for(deep.channels);
  std::vector<double> task_sums(ceil_div(pixels, grain));
  parallel_ranges(pixels, grain, [&](int64_t begin, int64_t end) HWY_ATTR {
    Mover mover(call);
    std::vector<float> slope_sums(deep.channels);
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      const Square square{
          pixel * deep.channels,
          wide.index(0, pixel / deep.width * call.factor, pixel % deep.width * call.factor, 0),
          wide.width * wide.channels, wide.channels, call.factor};
      if (call.to_wide) {
        mover.forward(square);
      } else {
        mover.backward(square, slope_sums.data());
      }
    }
    task_sums[begin / grain] = std::accumulate(slope_sums.begin(), slope_sums.end(), 0.0);
  });
  if (!call.dslope.tensor) return;
  OutputView<float>(call.dslope)
      .store(0, static_cast<float>(std::accumulate(task_sums.begin(), task_sums.end(), 0.0)));
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(shuffle);
const Row<PixelShuffle> row({.name = "simd", .launch = FOVEA_SIMD(shuffle)});

}  // namespace
}  // namespace fovea::kernels
#endif
