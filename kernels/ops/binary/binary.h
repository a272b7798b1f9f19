// Functions of two values, with NumPy's broadcasting.
#pragma once

#include "kernels/runtime/strided.h"

namespace fovea::kernels {

enum class BinaryKind : uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  Prelu,       ///< a if it is positive, else a * b
  PreluSlope,  ///< 1 if a is positive, else b
  Equal,       ///< This and the other comparisons give 1 or 0.
  NotEqual,
  Less,
  LessOrEqual,
  KeepIf,      ///< a if b is not 0, else 0. Unlike a product, it also drops a NaN.
  KeepUnless,  ///< a if b is 0, else 0
};
constexpr int kBinaryKinds = 12;

template <class T>
FOVEA_HOST_DEVICE T binary_value(BinaryKind kind, T a, T b) {
  switch (kind) {
    case BinaryKind::Add: return a + b;
    case BinaryKind::Subtract: return a - b;
    case BinaryKind::Multiply: return a * b;
    case BinaryKind::Divide: return a / b;
    case BinaryKind::Prelu: return a > 0 ? a : a * b;
    case BinaryKind::PreluSlope: return a > 0 ? 1 : b;
    case BinaryKind::Equal: return a == b ? 1 : 0;
    case BinaryKind::NotEqual: return a != b ? 1 : 0;
    case BinaryKind::Less: return a < b ? 1 : 0;
    case BinaryKind::LessOrEqual: return a <= b ? 1 : 0;
    case BinaryKind::KeepIf: return b != 0 ? a : 0;
    case BinaryKind::KeepUnless: return b == 0 ? a : 0;
  }
  return a;
}

struct Binary {
  static constexpr const char* kName = "binary";

  BinaryKind kind;
  Tensor a;
  Tensor b;
  Output y;

  /// Over y's elements, giving their places in a and b.
  StridedWalk walk() const;

  Operands operands() { return {{&a, &b}, {&y.tensor}, {}, {&a, &b, &y.tensor}}; }
  void reference() const;
  static Binary example(Example& draw);
};

/// Room for the result. Where two types meet it is F32, but PReLU's keeps the type of its input.
Tensor binary_result(std::string_view op, BinaryKind kind, const Tensor& a, const Tensor& b);
Tensor binary(BinaryKind kind, const Tensor& a, const Tensor& b);

}  // namespace fovea::kernels
