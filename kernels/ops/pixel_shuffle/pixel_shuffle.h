#pragma once

#include "kernels/window.h"

namespace fovea::kernels {

/// Trades channels for pixels, in PyTorch's order. With f the factor,
///   wide[n, h * f + i, w * f + j, c] = deep[n, h, w, (c * f + i) * f + j].
/// The gradient is the same move in the other direction.
///
/// With a slope, PReLU is applied on the way to the wide tensor,
/// and its derivative on the way back.
struct PixelShuffle {
  static constexpr const char* kName = "pixel_shuffle";

  Nhwc deep;
  int64_t factor;
  bool to_wide;
  Tensor from;
  Output to;
  Tensor slope = {};   ///< One value; optional.
  Tensor x = {};       ///< With a slope, on the way back: the deep tensor that went forward.
  Output dslope = {};  ///< Optional, on the way back.

  Nhwc wide() const {
    return {deep.batch, deep.height * factor, deep.width * factor,
            deep.channels / (factor * factor)};
  }

  Operands operands() {
    return {{&from, &slope, &x}, {&to.tensor, &dslope.tensor}, {&from, &to.tensor, &x}};
  }
  void reference() const;
  static PixelShuffle example(Example& draw);
};

}  // namespace fovea::kernels
