#pragma once

#include <string>
#include <vector>

#include "data/image.h"
#include "kernels/ops/gather_images/gather_images.h"
#include "tensor/random.h"

namespace fovea {

/// Random changes to a training image. Each field is the most that may happen.
struct Augmentation {
  bool flip = false;  ///< Left to right, half of the time.
  double crop = 0;    ///< The fraction of each side that may be cut off; the rest is enlarged.
  double shift = 0;   ///< As a fraction of each side, either way.
  double rotate = 0;  ///< In degrees, either way.

  /// From words such as "flip", "shift" and "rotate=10". Without a number, crop is 0.25, shift 0.1
  /// and rotate 15. "none" adds nothing.
  static Augmentation parse(const std::vector<std::string>& words);

  bool is_none() const { return !flip && crop == 0 && shift == 0 && rotate == 0; }

  kernels::Warp<float> draw(Size2 size, Random& random) const;

  /// All changes are one bilinear resampling, so the image is blurred only once. Edge pixels are
  /// repeated into any gap, as Keras does.
  Image apply(const Image& image, Random& random) const;
};

}  // namespace fovea
