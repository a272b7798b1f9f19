#pragma once

#include <cstdint>
#include <vector>

#include <algorithm>
#include <cmath>
#include "tensor/files.h"

namespace fovea {

/// 8-bit pixels, row by row, with 1 (grey) or 3 (RGB) channels side by side, and perhaps alpha
/// after them.
struct Image {
  Image() = default;
  Image(int64_t height, int64_t width, int64_t channels)
      : height(height), width(width), channels(channels), pixels(height * width * channels) {}

  uint8_t* at(int64_t row, int64_t column) { return &pixels[(row * width + column) * channels]; }
  const uint8_t* at(int64_t row, int64_t column) const {
    return &pixels[(row * width + column) * channels];
  }

  bool has_alpha() const { return channels % 2 == 0; }
  int64_t colours() const { return channels < 3 ? 1 : 3; }
  bool operator==(const Image&) const = default;

  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<uint8_t> pixels;
};

struct Box {
  int64_t bottom() const { return top + height; }
  int64_t right() const { return left + width; }

  bool operator==(const Box&) const = default;

  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
};

/// The part of a box that lies in the image. It may have no height or no width.
Box clipped(const Box& box, const Image& image);
/// The box must lie in the image.
Image crop(const Image& image, const Box& box);

/// A square from the middle, less where the image is smaller, with sides that `multiple` divides.
Image middle_of(const Image& image, int64_t side, int64_t multiple);

/// Drops alpha, as a viewer would on a white page.
Image over_white(Image image);

/// Mirrors and turns an image as an EXIF orientation from 1 to 8 asks.
Image oriented(Image stored, int orientation);

/// 0 to 1 becomes 0 to 255, rounded, and anything beyond is cut off.
inline uint8_t to_byte(float value) {
  return static_cast<uint8_t>(std::lrint(255 * std::clamp(value, 0.0F, 1.0F)));
}

/// Grey to RGB, or RGB to grey by the ITU-R BT.601 weights.
Image with_channels(Image image, int64_t channels);

// ---- image_file.cpp

/// 268 million, which is more than any camera takes.
constexpr int64_t kMostPixels = int64_t{1} << 28;

/// Decodes a file by its content, upright by its EXIF orientation, with the channels that it has.
Image load_with_own_channels(const Path& path);

/// The same in RGB, as a viewer shows it.
inline Image load_image(const Path& path) {
  return with_channels(over_white(load_with_own_channels(path)), 3);
}

/// The ICC profile that says what a file's colours mean, or nothing.
std::string load_colour_profile(const Path& path);

/// Whether the name ends in .png, .jpg or .jpeg, which say how save_image() encodes it.
bool can_save_as(const Path& path);

/// Throws if the file's format cannot hold so large an image.
void check_can_save(const Path& path, int64_t height, int64_t width, int64_t channels);

/// A profile of another kind than the image, such as CMYK, is left out.
void save_image(const Path& path, const Image& image, const std::string& colour_profile = "");

/// An RGB image as it would be after saving it as a JPEG of that quality.
Image through_jpeg(const Image& image, int quality);

}  // namespace fovea
