#pragma once

#include <cstdint>
#include <vector>

#include "tensor/files.h"

namespace fovea {

/// 8-bit pixels, row by row, with 1 (grey) or 3 (RGB) channels side by side.
struct Image {
  Image() = default;
  Image(int64_t height, int64_t width, int64_t channels)
      : height(height), width(width), channels(channels), pixels(height * width * channels) {}

  uint8_t* at(int64_t row, int64_t column) { return &pixels[(row * width + column) * channels]; }
  const uint8_t* at(int64_t row, int64_t column) const {
    return &pixels[(row * width + column) * channels];
  }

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

/// Decodes a file by its content into RGB as a viewer shows it: upright by its EXIF orientation,
/// and with transparent parts over white.
Image load_image(const Path& path);

/// Whether the name ends in .png, .jpg or .jpeg, which say how save_image() encodes it.
bool can_save_as(const Path& path);
void save_image(const Path& path, const Image& image);

/// Grey to RGB, or RGB to grey by the ITU-R BT.601 weights.
Image with_channels(Image image, int64_t channels);

}  // namespace fovea
