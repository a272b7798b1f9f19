// The definitions, in the type T: double for the reference and float for CUDA. gradcheck ties each
// derivative to its function.
#pragma once

#include <cmath>

#include "kernels/activation.h"
#include "kernels/ops/unary/unary.h"

namespace fovea::kernels {

template <class T>
FOVEA_HOST_DEVICE T unary_value(UnaryFunction f, T x) {
  switch (f.kind) {
    case UnaryKind::Affine: return f.alpha * x + f.beta;
    case UnaryKind::LeakyRelu: return Activation::leaky_relu(f.alpha).rectify(x);
    case UnaryKind::Clamp:
      if (x < f.alpha) return f.alpha;
      return x > f.beta ? f.beta : x;
    case UnaryKind::Power: return std::pow(x, T{f.alpha});
    case UnaryKind::Abs: return std::fabs(x);
    case UnaryKind::Sqrt: return std::sqrt(x);
    case UnaryKind::Exp: return std::exp(x);
    case UnaryKind::Log: return std::log(x);
    case UnaryKind::Sigmoid: return 1 / (1 + std::exp(-x));
    case UnaryKind::Tanh: return std::tanh(x);
    case UnaryKind::Softplus: return (x > 0 ? x : 0) + std::log1p(std::exp(-std::fabs(x)));
    case UnaryKind::Curved: return curve_value(f.curve, x);
  }
  return x;
}

/// `v` is y or x; see derivative_uses_output().
template <class T>
FOVEA_HOST_DEVICE T unary_derivative(UnaryFunction f, T v) {
  switch (f.kind) {
    case UnaryKind::Affine: return f.alpha;
    case UnaryKind::LeakyRelu: return Activation::leaky_relu(f.alpha).rectifier_derivative(v);
    case UnaryKind::Clamp: return v >= f.alpha && v <= f.beta ? 1 : 0;
    case UnaryKind::Power: return f.alpha == 0 ? 0 : f.alpha * std::pow(v, T{f.alpha} - 1);
    case UnaryKind::Abs: return (v > 0 ? 1 : 0) - (v < 0 ? 1 : 0);
    case UnaryKind::Sqrt: return 1 / (2 * v);
    case UnaryKind::Exp: return v;
    case UnaryKind::Log: return 1 / v;
    case UnaryKind::Sigmoid: return v * (1 - v);
    case UnaryKind::Tanh: return 1 - v * v;
    case UnaryKind::Softplus: return 1 / (1 + std::exp(-v));
    case UnaryKind::Curved: return curve_derivative(f.curve, v);
  }
  return v;
}

}  // namespace fovea::kernels
