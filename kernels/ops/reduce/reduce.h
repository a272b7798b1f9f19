#pragma once

#include "kernels/op.h"

namespace fovea::kernels {

enum class ReduceKind : uint8_t { Sum, Max };

/// Reduces the middle axis of x, which is [matrices, rows, columns], and multiplies by `scale`.
/// A NaN wins a maximum.
struct Reduce {
  static constexpr const char* kName = "reduce";

  ReduceKind kind;
  double scale;
  Tensor x;
  Output y;
  Tensor factor = {};  ///< Optional, for a sum: x is first multiplied by it, value by value.

  Operands operands() { return {{&x, &factor}, {&y.tensor}, {&x, &factor}, {&y.tensor}}; }
  void reference() const;
  static Reduce example(Example& draw);
};

/// Reduces every axis that broadcasting would stretch to turn y's shape into x's. With Sum, that
/// is the gradient of a broadcast.
void reduce_to(ReduceKind kind, const Tensor& x, const Output& y, double scale = 1);

/// The same for the sum of a * b, where b broadcasts to a's shape. It stores no products if it can.
void sum_products_to(const Tensor& a, const Tensor& b, const Output& y);

}  // namespace fovea::kernels
