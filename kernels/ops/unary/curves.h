// The activation functions that are more than two straight lines through zero. T is double for the
// reference and float for CUDA.
#pragma once

#include <cmath>
#include <string_view>

#include "kernels/op.h"

// Inlined for every value of an unrolled epilogue, these would be most of a kernel's code.
#ifdef __CUDACC__
#define FOVEA_OUT_OF_LINE __noinline__
#else
#define FOVEA_OUT_OF_LINE
#endif

namespace fovea {

enum class Curve : uint8_t { Silu, Gelu, Mish, Hardswish, Hardsigmoid, Relu6 };
constexpr int kCurves = 6;

constexpr std::string_view curve_name(Curve curve) {
  constexpr std::string_view kNames[kCurves] = {"silu",      "gelu",        "mish",
                                                "hardswish", "hardsigmoid", "relu6"};
  return kNames[static_cast<size_t>(curve)];
}

namespace kernels {

template <class T>
FOVEA_HOST_DEVICE T clamp_to_six(T z) {
  if (z < 0) return 0;
  return z > 6 ? 6 : z;
}

/// The probability that a standard normal variable is below z.
template <class T>
FOVEA_HOST_DEVICE T normal_cdf(T z) {
  return std::erfc(z * static_cast<T>(-0.7071067811865476)) / 2;
}

/// tanh(softplus(z)), from one exponential. Past 20 it is 1, and the square would soon overflow.
template <class T>
FOVEA_HOST_DEVICE T mish_gate(T z) {
  const T e = std::exp(z > 20 ? T{20} : z);
  return e * (e + 2) / (e * (e + 2) + 2);
}

template <class T>
FOVEA_OUT_OF_LINE FOVEA_HOST_DEVICE T curve_value(Curve curve, T z) {
  switch (curve) {
    case Curve::Silu: return z / (1 + std::exp(-z));
    case Curve::Gelu: return z * normal_cdf(z);
    case Curve::Mish: return z * mish_gate(z);
    case Curve::Hardswish: return z * clamp_to_six(z + 3) * (T{1} / 6);
    case Curve::Hardsigmoid: return clamp_to_six(z + 3) * (T{1} / 6);
    case Curve::Relu6: return clamp_to_six(z);
  }
  return z;
}

template <class T>
FOVEA_OUT_OF_LINE FOVEA_HOST_DEVICE T curve_derivative(Curve curve, T z) {
  const auto sigmoid = [z] { return 1 / (1 + std::exp(-z)); };
  switch (curve) {
    case Curve::Silu: return sigmoid() * (1 + z * (1 - sigmoid()));
    case Curve::Gelu:
      return normal_cdf(z) + z * std::exp(-z * z / 2) * static_cast<T>(0.3989422804014327);
    case Curve::Mish: return mish_gate(z) + z * sigmoid() * (1 - mish_gate(z) * mish_gate(z));
    case Curve::Hardswish:
      if (z <= -3) return 0;
      return z < 3 ? (2 * z + 3) * (T{1} / 6) : 1;
    case Curve::Hardsigmoid: return z > -3 && z < 3 ? T{1} / 6 : 0;
    case Curve::Relu6: return z > 0 && z < 6 ? 1 : 0;
  }
  return 1;
}

}  // namespace kernels
}  // namespace fovea
