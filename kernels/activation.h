#pragma once

#include "kernels/ops/unary/curves.h"

namespace fovea {

/// An activation function that other ops can apply in their epilogues, just before they store. It
/// is either a rectifier, which has one slope below zero and a slope of 1 above, or else a curve.
struct Activation {
  enum class Kind : uint8_t { Identity, Relu, LeakyRelu, Prelu, Curved };

  static constexpr Activation relu() { return {0, Kind::Relu}; }
  FOVEA_HOST_DEVICE static constexpr Activation leaky_relu(float slope) {
    if (slope == 1) return {};
    return {slope, slope == 0 ? Kind::Relu : Kind::LeakyRelu};
  }
  /// PReLU learns its slope, so that is a tensor among the op's inputs. It starts at 0.25.
  static constexpr Activation prelu() { return {0.25F, Kind::Prelu}; }

  static constexpr Activation of(Curve curve) { return {1, Kind::Curved, curve}; }
  static constexpr Activation silu() { return of(Curve::Silu); }
  static constexpr Activation gelu() { return of(Curve::Gelu); }
  static constexpr Activation mish() { return of(Curve::Mish); }
  static constexpr Activation hardswish() { return of(Curve::Hardswish); }
  static constexpr Activation hardsigmoid() { return of(Curve::Hardsigmoid); }
  static constexpr Activation relu6() { return of(Curve::Relu6); }

  bool operator==(const Activation&) const = default;

  FOVEA_HOST_DEVICE constexpr bool is_curved() const { return kind == Kind::Curved; }
  FOVEA_HOST_DEVICE constexpr bool is_identity() const { return slope == 1 && !is_curved(); }
  constexpr bool is_learnt() const { return kind == Kind::Prelu; }
  /// Whether its output has the sign of its input, and that sign alone gives the derivative.
  constexpr bool keeps_sign() const { return !is_learnt() && !is_curved() && slope >= 0; }

  constexpr std::string_view name() const {
    constexpr std::string_view kNames[] = {"identity", "relu", "leaky_relu", "prelu"};
    return is_curved() ? curve_name(curve) : kNames[static_cast<size_t>(kind)];
  }

  template <class T>
  FOVEA_HOST_DEVICE T apply(T z) const {
    return is_curved() ? kernels::curve_value(curve, z) : rectify(z);
  }

  /// NaN passes through. ReLU does not multiply, because 0 times -inf is NaN.
  template <class T>
  FOVEA_HOST_DEVICE T rectify(T z) const {
    if (z < 0) return slope == 0 ? T{0} : z * slope;
    return z;
  }

  template <class T>
  FOVEA_HOST_DEVICE T rectifier_derivative(T z) const {
    return z > 0 ? T{1} : T{slope};
  }

  template <class T>
  FOVEA_HOST_DEVICE T derivative(T z) const {
    return is_curved() ? kernels::curve_derivative(curve, z) : rectifier_derivative(z);
  }

  float slope = 1;  ///< Below zero. It is 1 for a curve, so that rectify() then changes nothing.
  Kind kind = Kind::Identity;
  Curve curve = {};
};

}  // namespace fovea
