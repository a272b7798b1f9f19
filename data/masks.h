// Masks, which give each pixel of a picture a class. In memory a mask is an 8-bit image of class
// numbers.
#pragma once

#include <map>

#include "data/image.h"
#include "data/targets.h"
#include "kernels/window.h"
#include "tensor/tensor.h"

namespace fovea {

constexpr uint8_t kIgnoredPixel = 255;

/// How many of a file's pixels have each value. It stops counting at a thousand values.
std::map<int32_t, int64_t> count_mask_values(const Path& file);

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
