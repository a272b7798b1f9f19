// Resizing and padding. In both, each row and column of the result takes its values from a place in
// the input, which may lie between two pixels or beyond an edge.
#pragma once

#include "kernels/window.h"

namespace fovea {

/// What lies beyond the edges of a b c d.
enum class Edge : uint8_t {
  Constant,  ///< 0 0 | a b c d | 0 0
  Repeat,    ///< a a | a b c d | d d
  Reflect,   ///< c b | a b c d | c b
};

enum class Interpolation : uint8_t {
  Nearest,
  Bilinear,         ///< The outer edges of the two images' corner pixels coincide.
  BilinearAligned,  ///< Their centres do, as with PyTorch's align_corners.
};

namespace kernels {

/// Output i lies at the input position (i * step + offset) / denominator. Whole numbers keep that
/// exact, so that every device picks the same pixels.
struct AxisMap {
  /// These throw if the sizes do not go together.
  static AxisMap resizing(int64_t input, int64_t output, Interpolation interpolation);
  static AxisMap padding(int64_t input, int64_t before, int64_t after, Edge edge);

  /// Calls visit(input index, weight) for the inputs of one output. There are at most two.
  template <class T, class Visit>
  FOVEA_HOST_DEVICE void for_each_source(int out, Visit visit) const {
    const int numerator = out * step + offset;
    const int low = floor_div(numerator, denominator);
    const T fraction =
        interpolates ? static_cast<T>(numerator - low * denominator) / denominator : 0;
    if (edge != Edge::Constant || (low >= 0 && low < input)) visit(folded(low), 1 - fraction);
    if (fraction > 0) visit(folded(low + 1), fraction);
  }

  /// The same terms from the other side: visit(output index, weight) for one input.
  template <class T, class Visit>
  FOVEA_HOST_DEVICE void for_each_target(int in, Visit visit) const {
    const auto among = [&](int first, int end) {
      for (int out = first; out < end; ++out) {
        for_each_source<T>(out, [&](int source, T weight) {
          if (source == in) visit(out, weight);
        });
      }
    };
    const bool repeats = edge == Edge::Repeat;
    among(repeats && in == 0 ? 0 : first_at(interpolates ? in - 1 : in),
          repeats && in == input - 1 ? output : first_at(in + 1));
    if (edge != Edge::Reflect) return;
    if (in > 0) among(first_at(-in), first_at(1 - in));
    if (const int mirrored = 2 * (input - 1) - in; mirrored != in)
      among(first_at(mirrored), first_at(mirrored + 1));
  }

  FOVEA_HOST_DEVICE static int floor_div(int a, int b) { return (a < 0 ? a - b + 1 : a) / b; }

  FOVEA_HOST_DEVICE int folded(int position) const {
    if (position < 0) return edge == Edge::Reflect ? -position : 0;
    if (position < input) return position;
    return edge == Edge::Reflect ? 2 * (input - 1) - position : input - 1;
  }

  /// The first output that lies at a position or past it.
  FOVEA_HOST_DEVICE int first_at(int position) const {
    const int out = -floor_div(offset - position * denominator, step);
    if (out < 0) return 0;
    return out < output ? out : output;
  }

  int input;
  int output;
  int step = 1;
  int offset = 0;
  int denominator = 1;
  bool interpolates = false;  ///< Otherwise a position is rounded down.
  Edge edge = Edge::Repeat;
};

/// The gradient has the same terms, and sums them for each input instead of each output.
struct Resample {
  static constexpr const char* kName = "resample";

  /// Calls visit(index in `from`, weight) for one row or column of `to`.
  template <class T, class Visit>
  FOVEA_HOST_DEVICE static void for_each_term(const AxisMap& axis, bool is_gradient, int index,
                                              Visit visit) {
    is_gradient ? axis.for_each_target<T>(index, visit) : axis.for_each_source<T>(index, visit);
  }

  /// Of `from`. Shrinking skips some of its pixels, and so does the gradient of padding.
  int64_t bytes_read() const;

  AxisMap rows;
  AxisMap columns;
  bool is_gradient;
  Tensor from;
  Output to;
  float fill = 0;  ///< For a pixel that has no terms.

  Operands operands() { return {{&from}, {&to.tensor}, {&from, &to.tensor}}; }
  void reference() const;
  static Resample example(Example& draw);
};

}  // namespace kernels
}  // namespace fovea
