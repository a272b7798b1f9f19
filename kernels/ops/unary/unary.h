// Functions of one value, applied to every element.
#pragma once

#include "kernels/activation.h"

namespace fovea::kernels {

enum class UnaryKind : uint8_t {
  Affine,     ///< alpha * x + beta
  LeakyRelu,  ///< alpha is the slope below zero; 0 makes it ReLU.
  Clamp,      ///< To the range from alpha to beta.
  Power,      ///< x to the power alpha
  Abs,
  Sqrt,
  Exp,
  Log,
  Sigmoid,
  Tanh,
  Softplus,  ///< log(1 + exp(x))
  Curved,    ///< The activation that `curve` names.
};
constexpr int kUnaryKinds = 12;

struct UnaryFunction {
  /// For any but PReLU.
  static UnaryFunction of(Activation activation) {
    return {activation.is_curved() ? UnaryKind::Curved : UnaryKind::LeakyRelu, activation.slope, 0,
            activation.curve};
  }

  /// Whether the derivative is computed from y rather than x. The next layer usually keeps y
  /// anyway, so x can be freed.
  bool derivative_uses_output() const {
    using enum UnaryKind;
    return kind == Sqrt || kind == Exp || kind == Sigmoid || kind == Tanh ||
           (kind == LeakyRelu && alpha >= 0);
  }

  UnaryKind kind;
  float alpha = 0;
  float beta = 0;
  Curve curve = {};
};

struct UnaryForward {
  static constexpr const char* kName = "unary_forward";

  UnaryFunction function;
  Tensor x;
  Tensor y;

  Operands operands() { return {{&x}, {&y}, {&x, &y}}; }
  void reference() const;
  static UnaryForward example(Example& draw);
};

struct UnaryBackward {
  static constexpr const char* kName = "unary_backward";

  UnaryFunction function;
  Tensor saved;  ///< y or x; see derivative_uses_output().
  Tensor dy;
  Output dx;

  Operands operands() { return {{&saved, &dy}, {&dx.tensor}, {&dy, &saved, &dx.tensor}}; }
  void reference() const;
  static UnaryBackward example(Example& draw);
};

Tensor unary(UnaryFunction function, const Tensor& x);

}  // namespace fovea::kernels
