#pragma once

#include "kernels/op.h"

namespace fovea {

/// An activation function that other ops can apply in their epilogues, just before they store.
struct Activation {
  enum class Kind : uint8_t { Identity, Relu, LeakyRelu, Prelu };

  static constexpr Activation relu() { return {0, Kind::Relu}; }
  FOVEA_HOST_DEVICE static constexpr Activation leaky_relu(float slope) {
    if (slope == 1) return {};
    return {slope, slope == 0 ? Kind::Relu : Kind::LeakyRelu};
  }
  /// PReLU learns its slope, so that is a tensor among the op's inputs. It starts at 0.25.
  static constexpr Activation prelu() { return {0.25F, Kind::Prelu}; }

  bool operator==(const Activation&) const = default;

  FOVEA_HOST_DEVICE constexpr bool is_identity() const { return slope == 1; }
  constexpr bool is_learnt() const { return kind == Kind::Prelu; }
  /// Whether its output has the sign of its input, so that the output alone gives the derivative.
  constexpr bool keeps_sign() const { return !is_learnt() && slope >= 0; }

  /// NaN passes through. ReLU does not multiply, because 0 times -inf is NaN.
  template <class T>
  FOVEA_HOST_DEVICE T apply(T z) const {
    if (z < 0) return slope == 0 ? T{0} : z * slope;
    return z;
  }

  template <class T>
  FOVEA_HOST_DEVICE T derivative(T z) const {
    return z > 0 ? T{1} : T{slope};
  }

  float slope = 1;  ///< Below zero. Above zero, every kind has a slope of 1.
  Kind kind = Kind::Identity;
};

}  // namespace fovea
