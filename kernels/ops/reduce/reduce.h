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

  Operands operands() { return {{&x}, {&y.tensor}, {&x}, {&y.tensor}}; }
  void reference() const;
  static Reduce example(Example& draw);
};

/// Reduces every axis that broadcasting would stretch to turn y's shape into x's. With Sum, that
/// is the gradient of a broadcast.
void reduce_to(ReduceKind kind, const Tensor& x, const Output& y, double scale = 1);

}  // namespace fovea::kernels
