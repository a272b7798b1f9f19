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
  bool vertical_flip = false;  ///< Top to bottom, half of the time.
  double colour = 0;  ///< The share by which brightness, contrast and saturation may each change.
  double erase = 0;   ///< The chance that a random rectangle is blanked out.
  /// Each picture is blended with another of its batch, or gets a patch of it, and its loss is
  /// shared likewise. Its own share is drawn from Beta(alpha, alpha), and these are the alphas.
  double mixup = 0;
  double cutmix = 0;

  /// From words such as "flip", "flip=alternate", "shift" and "rotate=10". docs/data.md has
  /// them all, with their usual numbers. "none" adds nothing.
  static Augmentation parse(const std::vector<std::string>& words);

  /// The words that parse() would take, with commas between.
  std::string describe() const;

  bool is_none() const { return !warps() && only_warps(); }
  bool warps() const {
    return flip || vertical_flip || crop > 0 || shift > 0 || rotate > 0 || translate > 0;
  }
  bool only_warps() const { return colour == 0 && erase == 0 && !mixes(); }
  bool mixes() const { return mixup > 0 || cutmix > 0; }
  bool reflects_edges() const { return translate > 0; }

  /// `turn` counts up by one for an image with each epoch, and decides an alternating flip.
  kernels::Warp<float> draw(Size2 size, Random& random, uint64_t turn = 0) const;

  /// All changes of place are one bilinear resampling, so the image is blurred only once. Without
  /// `translate`, edge pixels are repeated into any gap, as Keras does.
  Image apply(const Image& image, Random& random, uint64_t turn = 0) const;
  /// Given the same draws, it moves a mask as apply() moves its picture.
  Image apply_to_mask(const Image& mask, Random& random, uint64_t turn = 0) const;

  // These two change standardised [batch, height, width, channels] pictures in place.
  void erase_part(Tensor image, Random& random) const;
  /// Mixes the batch with itself in reverse order. Returns the share that each picture keeps.
  float mix(Tensor images, Random& random) const;
};

}  // namespace fovea
