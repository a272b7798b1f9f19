// Winograd's F(4x4, 3x3): 16 outputs for 36 multiplications, where direct convolution takes 144.
//
// A convolution is a product of polynomials, and so can be done on their values at six points, one
// multiplication for each. In matrices, y = A' [(G w G') * (B' x B)] A. Summed over the channels,
// the elementwise product becomes 36 independent matrix products.
//
// The six interpolation points are 0, +a, -a, +b, -b and infinity, where a polynomial's value at
// infinity means its leading coefficient. Every constant in the transforms is a power or a product
// of a and b. Lavin and Gray take a = 1 and b = 2, which puts numbers from 1/24 to 8 into the
// matrices. With a = 5/8 and b = 3/2 the numbers lie closer together, which halves the rounding
// error. Points come in pairs of opposite sign so that each pair can share its even and odd terms.
#if defined(FOVEA_KERNELS_CONV_CPU_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CONV_CPU_WINOGRAD_INL_H
#undef FOVEA_KERNELS_CONV_CPU_WINOGRAD_INL_H
#else
#define FOVEA_KERNELS_CONV_CPU_WINOGRAD_INL_H
#endif

#include <array>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

namespace winograd {

using Vector = hn::Vec<Floats>;
template <size_t kSize>
using Line = std::array<Vector, kSize>;

/// A transformed tile is 6 x 6, because 4 outputs of a 3-tap filter read 4 + 3 - 1 inputs.
constexpr int64_t kPositions = 36;

// The points a and b, and their squares. All four are exact in binary.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

/// factor * x + y
HWY_INLINE Vector add_times(float factor, Vector x, Vector y) {
  return hn::MulAdd(hn::Set(Floats(), factor), x, y);
}
HWY_INLINE Vector times(float factor, Vector x) { return hn::Set(Floats(), factor) * x; }

/// The input transform B'. A point's row holds the coefficients of the polynomial that is zero at
/// all the other finite points. For 0 that is (t^2 - a^2)(t^2 - b^2), whose coefficients are
/// a^2 b^2, -(a^2 + b^2) and 1. For +a it is t (t + a)(t^2 - b^2).
HWY_INLINE Line<6> input_transform(const Line<6>& x) {
  const Vector even_a = add_times(-kB2, x[2], x[4]);
  const Vector odd_a = add_times(-kB2, x[1], x[3]);
  const Vector even_b = add_times(-kA2, x[2], x[4]);
  const Vector odd_b = add_times(-kA2, x[1], x[3]);
  return {add_times(kA2 * kB2, x[0], add_times(-kA2 - kB2, x[2], x[4])),
          add_times(kA, odd_a, even_a),
          add_times(-kA, odd_a, even_a),
          add_times(kB, odd_b, even_b),
          add_times(-kB, odd_b, even_b),
          add_times(kA2 * kB2, x[1], add_times(-kA2 - kB2, x[3], x[5]))};
}

/// A polynomial's values at the points. That is A for four coefficients, and for three most of G.
template <size_t kSize>
HWY_INLINE Line<6> evaluate(const Line<kSize>& c) {
  const Vector even_a = add_times(kA2, c[2], c[0]);
  const Vector even_b = add_times(kB2, c[2], c[0]);
  const Vector odd_a = kSize == 4 ? add_times(kA2, c.back(), c[1]) : c[1];
  const Vector odd_b = kSize == 4 ? add_times(kB2, c.back(), c[1]) : c[1];
  return {c[0],
          add_times(kA, odd_a, even_a),
          add_times(-kA, odd_a, even_a),
          add_times(kB, odd_b, even_b),
          add_times(-kB, odd_b, even_b),
          c.back()};
}

/// The transpose of evaluate().
template <size_t kSize>
HWY_INLINE Line<kSize> collect(const Line<6>& v) {
  const Vector even_a = v[1] + v[2];
  const Vector odd_a = v[1] - v[2];
  const Vector even_b = v[3] + v[4];
  const Vector odd_b = v[3] - v[4];
  const Vector first = v[0] + even_a + even_b;
  const Vector second = add_times(kA, odd_a, times(kB, odd_b));
  if constexpr (kSize == 3) {
    return {first, second, add_times(kA2, even_a, add_times(kB2, even_b, v[5]))};
  } else {
    return {first, second, add_times(kA2, even_a, times(kB2, even_b)),
            add_times(kA2 * kA, odd_a, add_times(kB2 * kB, odd_b, v[5]))};
  }
}

/// The rest of G. Lagrange interpolation divides each of input_transform()'s polynomials by its
/// value at its own point: a^2 b^2 at 0, 2 a^2 (a^2 - b^2) at +-a, and likewise at +-b.
HWY_INLINE Line<6> normalise(const Line<6>& v) {
  constexpr float kAtA = 1 / (2 * kA2 * (kA2 - kB2));
  constexpr float kAtB = 1 / (2 * kB2 * (kB2 - kA2));
  return {times(1 / (kA2 * kB2), v[0]),
          times(kAtA, v[1]),
          times(kAtA, v[2]),
          times(kAtB, v[3]),
          times(kAtB, v[4]),
          v[5]};
}

HWY_INLINE Line<6> expand_filter(const Line<3>& w) { return normalise(evaluate(w)); }
HWY_INLINE Line<3> collect_filter(const Line<6>& v) { return collect<3>(normalise(v)); }

/// Applies a transform down the columns of a square, and then along its rows.
template <size_t kIn, size_t kOut, Line<kOut> (*kAlong)(const Line<kIn>&), class Load, class Store>
HWY_INLINE void transform(const Load& load, const Store& store) {
  // Without the braces std::array would construct the vectors, which on Arm it may not.
  std::array<Line<kIn>, kOut> half{};
#pragma GCC unroll 6
  for (size_t column = 0; column < kIn; ++column) {
    Line<kIn> in{};
#pragma GCC unroll 6
    for (size_t row = 0; row < kIn; ++row) in[row] = load(static_cast<int64_t>(row * kIn + column));
    const Line<kOut> out = kAlong(in);
#pragma GCC unroll 6
    for (size_t row = 0; row < kOut; ++row) half[row][column] = out[row];
  }
#pragma GCC unroll 6
  for (size_t row = 0; row < kOut; ++row) {
    const Line<kOut> out = kAlong(half[row]);
#pragma GCC unroll 6
    for (size_t column = 0; column < kOut; ++column)
      store(static_cast<int64_t>(row * kOut + column), out[column]);
  }
}

}  // namespace winograd

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
