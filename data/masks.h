// Masks, which give each pixel of a picture a class. In memory a mask is an 8-bit image of class
// numbers.
#pragma once

#include <map>
#include <set>

#include "data/image.h"
#include "data/targets.h"
#include "kernels/window.h"
#include "tensor/tensor.h"

namespace fovea {

constexpr uint8_t kIgnoredPixel = 255;

/// What one mask's file holds.
struct MaskContents {
  std::map<int32_t, int64_t> pixels;   ///< Of each value. It stops counting at a thousand values.
  std::set<int32_t> flat_values;       ///< Those that fill a square of four pixels somewhere.
  std::map<int32_t, int32_t> palette;  ///< The colour of each value that is an index.
};

/// A palette's indices are the values, unless the mask is read `by_colour`.
MaskContents inspect_mask(const Path& file, bool by_colour = false);

/// Throws at a value that the coding lacks.
Image load_mask(const Path& file, const MaskCoding& coding);

/// Each pixel takes the class of the nearest, as a blend of two class numbers would be a third.
Image resize_mask(const Image& mask, Size2 size);

/// Resizes [1, height, width, classes] logits bilinearly, and takes each pixel's likeliest class.
Image mask_from_logits(const Tensor& logits, Size2 size);

/// The part of the mask that each class covers.
std::vector<double> class_shares(const Image& mask, size_t classes);

/// With the coding's values, as the training masks had them.
Image encode_mask(const Image& mask, const MaskCoding& coding);

/// Tints an 8-bit RGB picture of the mask's size. Class 0 is left clear, and ignored pixels grey.
Image overlay_mask(Image picture, const Image& mask);

/// Of a class in an overlay, as "blue".
std::string_view overlay_colour(int64_t label);

}  // namespace fovea
