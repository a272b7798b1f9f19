#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace fovea::kernels::emulator {

// A lane's four results, side by side.
using Floats = float __attribute__((vector_size(16)));
using Integers = int32_t __attribute__((vector_size(16)));
using Terms = std::array<Floats, 9>;

/// The largest power of two that is no larger than the largest term of each sum.
inline Floats leading_bits(const Terms& terms) {
  Floats largest{};
  for (const Floats term : terms) {
    const auto power = std::bit_cast<Floats>(std::bit_cast<Integers>(term) & 0x7F800000);
    largest = power > largest ? power : largest;
  }
  return largest;
}

/// Adds as a tensor core does (Fasi, Higham, Mikaitis and Pranesh, PeerJ Computer Science 7:e330).
/// It lines the terms up with the largest, keeps one bit more than a float would, and cuts off the
/// rest, as it does in the result. So a long sum drifts towards zero,
/// where a rounded one would not.
inline Floats truncated_sum(const Terms& terms) {
  const Floats largest = leading_bits(terms);
  const Integers is_ordinary = (largest > 0x1p-100F) & (largest < INFINITY);
  const Floats unit = is_ordinary != 0 ? largest * 0x1p-24F : 1;
  const Floats per_unit = is_ordinary != 0 ? 1 / unit : 0;
  Integers units{};
  Floats rounded{};
  for (const Floats term : terms) {
    units += __builtin_convertvector(is_ordinary != 0 ? term * per_unit : 0, Integers);
    rounded += term;
  }
  // Converting rounds to the nearest. Where that was away from zero, take the float before.
  const Floats nearest = __builtin_convertvector(units, Floats);
  const Integers excess = __builtin_convertvector(nearest, Integers) - units;
  const Integers is_over = units < 0 ? excess < 0 : excess > 0;  // True is -1.
  const auto cut = std::bit_cast<Floats>(std::bit_cast<Integers>(nearest) + is_over);
  return is_ordinary != 0 ? cut * unit : rounded;
}

}  // namespace fovea::kernels::emulator
