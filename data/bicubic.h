// MATLAB's bicubic, by which super-resolution is defined and judged. Unlike resize.h, it resizes
// the height first and repeats the edge pixels. Today's MATLAB mirrors them, but the standard test
// sets were made by one that repeated them.
#pragma once

#include "data/image.h"

namespace fovea {

struct BicubicTap {
  int64_t source;
  float weight;
};

/// For each of `resized` pixels along an axis, those of `source` that make it. One must be a
/// multiple of the other.
std::vector<std::vector<BicubicTap>> bicubic_taps(int64_t source, int64_t resized);

Image enlarge(const Image& image, int64_t factor);

/// First drops the last rows and columns, where the sides are no multiple of the factor.
Image shrink(const Image& image, int64_t factor);

}  // namespace fovea
