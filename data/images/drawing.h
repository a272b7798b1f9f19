// Boxes and captions on RGB images. Whatever falls outside the image is left out.
#pragma once

#include <array>
#include <string>

#include <utility>
#include <vector>
#include "data/image.h"

namespace fovea {

using Colour = std::array<uint8_t, 3>;

void fill_box(Image& image, const Box& box, Colour colour);
void outline_box(Image& image, const Box& box, int64_t thickness, Colour colour);

/// A caption's height, for each step of its scale.
constexpr int64_t kCaptionHeight = 14;

/// White text on a plate. It moves and shrinks as need be to fit, and keeps off the boxes in
/// `taken` where it can. Returns where it is.
Box draw_caption(Image& image, const std::string& text, int64_t top, int64_t left, int64_t scale,
                 Colour plate, const std::vector<Box>& taken = {});

/// RGB images of one size in a row, each with its label above it.
Image side_by_side(const std::vector<std::pair<std::string, Image>>& panels);

}  // namespace fovea
