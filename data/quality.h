// How near one image is to another.
#pragma once

#include <string>
#include "data/image.h"

namespace fovea {

/// The defaults are those of the super-resolution papers.
struct Convention {
  bool rgb = false;  ///< Otherwise on Y, the brightness of ITU-R BT.601. A grey image is its own Y.
  int64_t border = 4;

  std::string describe() const;
};

/// Black and white for each of two images, between which lies the peak of PSNR and SSIM. Images of
/// one depth share the nominal range that holds both.
std::pair<ValueRange, ValueRange> compared_ranges(const Image& a, const Image& b);

/// In dB, for images of one size; infinite if they are equal. If one is grey, both are taken as
/// grey. Bands are all compared.
double psnr(const Image& a, const Image& b, const Convention& convention = {});

/// Wang et al.'s, with an 11x11 Gaussian window of sigma 1.5.
/// NaN if no window fits inside the border.
double ssim(const Image& a, const Image& b, const Convention& convention = {});

}  // namespace fovea
