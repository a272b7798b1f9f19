// Max and average pooling. Global pooling is a reduction; see kernels/ops/reduce.
#pragma once

#include "kernels/window.h"

namespace fovea {

struct PoolGeometry {
  Size2 window = 2;
  Size2 stride = window;
  Size2 padding = 0;
  /// Whether a last window may hang over the edge, so that the result's size is rounded up.
  bool ceil_mode = false;
  /// Whether an average counts the padding as zeros, as PyTorch's does by default.
  bool counts_padding = true;
};

namespace kernels {

struct PoolProblem {
  /// Throws, naming the op, if the window does not suit the input.
  static PoolProblem from(std::string_view op, const Shape& input, const PoolGeometry& geometry);

  FOVEA_HOST_DEVICE Nhwc x() const { return {batch, rows.input, columns.input, channels}; }
  FOVEA_HOST_DEVICE Nhwc y() const { return {batch, rows.output, columns.output, channels}; }
  FOVEA_HOST_DEVICE int64_t taps() const { return rows.taps * columns.taps; }

  /// What the average at that output divides by. What hangs over the padding never counts.
  FOVEA_HOST_DEVICE float divisor(int64_t row, int64_t column) const {
    const auto counted = [this](const Axis& axis, int64_t out) {
      const int64_t margin = counts_padding ? axis.padding : 0;
      const int64_t first = axis.input_at(out, 0);
      const int64_t end = first + axis.taps;
      return (end < axis.input + margin ? end : axis.input + margin) -
             (first > -margin ? first : -margin);
    };
    return static_cast<float>(counted(rows, row) * counted(columns, column));
  }

  /// Calls visit(x index, tap) for the inputs of one output, in order, leaving out the padding.
  template <class Visit>
  FOVEA_HOST_DEVICE void for_each_input(Position out, Visit visit) const {
    for (int64_t r = 0; r < rows.taps; ++r) {
      for (int64_t s = 0; s < columns.taps; ++s) {
        const int64_t row = rows.input_at(out.row, r);
        const int64_t column = columns.input_at(out.column, s);
        if (!rows.inside(row) || !columns.inside(column)) continue;
        visit(x().index(out.image, row, column, out.channel),
              static_cast<int32_t>(r * columns.taps + s));
      }
    }
  }

  int64_t batch;
  int64_t channels;
  Axis rows;
  Axis columns;
  bool counts_padding;
};

/// The first of equal values wins, and a NaN beats any number. Padding never wins.
struct MaxPoolForward {
  static constexpr const char* kName = "max_pool_forward";

  PoolProblem problem;
  Tensor x;
  Tensor y;
  Tensor winners;  ///< I32, optional: the tap that each output came from.

  Operands operands() { return {{&x}, {&y, &winners}, {&x, &y}}; }
  void reference() const;
  static MaxPoolForward example(Example& draw);
};

struct MaxPoolBackward {
  static constexpr const char* kName = "max_pool_backward";

  PoolProblem problem;
  Tensor dy;
  Tensor winners;
  Output dx;

  Operands operands() { return {{&dy, &winners}, {&dx.tensor}, {&dy, &dx.tensor}}; }
  void reference() const;
  static MaxPoolBackward example(Example& draw);
};

struct AvgPoolForward {
  static constexpr const char* kName = "avg_pool_forward";

  PoolProblem problem;
  Tensor x;
  Tensor y;

  Operands operands() { return {{&x}, {&y}, {&x, &y}}; }
  void reference() const;
  static AvgPoolForward example(Example& draw);
};

struct AvgPoolBackward {
  static constexpr const char* kName = "avg_pool_backward";

  PoolProblem problem;
  Tensor dy;
  Output dx;

  Operands operands() { return {{&dy}, {&dx.tensor}, {&dy, &dx.tensor}}; }
  void reference() const;
  static AvgPoolBackward example(Example& draw);
};

}  // namespace kernels
}  // namespace fovea
