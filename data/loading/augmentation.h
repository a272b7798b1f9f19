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
  /// Whole pixels to move by, either way. Unlike a shift it blurs nothing, and it fills the gap
  /// with the image's reflection.
  int64_t translate = 0;
  /// With `flip`, each image is mirrored in every other epoch, so that two epochs show both forms.
  bool alternates = false;

  /// From words such as "flip", "flip=alternate", "shift" and "rotate=10". Without a number, crop
  /// is 0.25, shift 0.1, rotate 15 and translate 2. "none" adds nothing.
  static Augmentation parse(const std::vector<std::string>& words);

  bool is_none() const { return !flip && crop == 0 && shift == 0 && rotate == 0 && translate == 0; }
  bool reflects_edges() const { return translate > 0; }

  /// `turn` counts up by one for an image with each epoch, and decides an alternating flip.
  kernels::Warp<float> draw(Size2 size, Random& random, uint64_t turn = 0) const;

  /// All changes are one bilinear resampling, so the image is blurred only once. Without
  /// `translate`, edge pixels are repeated into any gap, as Keras does.
  Image apply(const Image& image, Random& random, uint64_t turn = 0) const;
};

}  // namespace fovea
