#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "tensor/support/files.h"

namespace fovea {

/// The type of an image's values. All but the first are called deep.
enum class Depth : uint8_t { U8, U16, I16, F32 };

/// Returns action(T()), where T is the type of that depth.
template <class Action>
decltype(auto) with_value_type(Depth depth, const Action& action) {
  if (depth == Depth::U8) return action(uint8_t());
  if (depth == Depth::U16) return action(uint16_t());
  if (depth == Depth::I16) return action(int16_t());
  return action(float());
}

inline int64_t size_of(Depth depth) {
  return with_value_type(depth, [](auto value) -> int64_t { return sizeof(value); });
}

/// The nearest value that T holds.
template <class T>
T nearest(float value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    using Limits = std::numeric_limits<T>;
    const float half = std::is_signed_v<T> && value < 0 ? -0.5F : 0.5F;
    return static_cast<T>(std::clamp<float>(value + half, Limits::min(), Limits::max()));
  }
}

/// The values that stand for black and for white.
struct ValueRange {
  float span() const { return high - low; }
  ValueRange joined(const ValueRange& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  /// Floating-point pictures run from 0 to 1, or a little beyond, where others count levels.
  bool is_of_fractions() const { return low >= -0.25F && high <= 1.25F; }
  bool operator==(const ValueRange&) const = default;

  float low;
  float high;
};

/// What an image's channels are.
enum class Channels : uint8_t {
  Colour,      ///< Grey or RGB, and perhaps alpha after it.
  Bands,       ///< Any number of measurements, as from a microscope or a satellite.
  RgbAndBands  ///< RGB, and then further measurements.
};

/// Pixels, row by row, with their channels side by side.
struct Image {
  Image() = default;
  Image(int64_t height, int64_t width, int64_t channels, Depth depth = Depth::U8,
        Channels kind = Channels::Colour)
      : height(height),
        width(width),
        channels(channels),
        depth(depth),
        kind(kind),
        pixels(height * width * channels * size_of(depth)) {}

  /// Zeros, of the same kind as this image.
  Image blank(int64_t new_height, int64_t new_width) const;

  /// T must be the type of the depth, or uint8_t for a pixel's first byte.
  template <class T = uint8_t>
  T* at(int64_t row, int64_t column) {
    return reinterpret_cast<T*>(pixels.data() + (row * width + column) * pixel_bytes());
  }
  template <class T = uint8_t>
  const T* at(int64_t row, int64_t column) const {
    return reinterpret_cast<const T*>(pixels.data() + (row * width + column) * pixel_bytes());
  }
  template <class T>
  std::span<T> values() {
    return {at<T>(0, 0), pixels.size() / sizeof(T)};
  }
  template <class T>
  std::span<const T> values() const {
    return {at<T>(0, 0), pixels.size() / sizeof(T)};
  }

  int64_t pixel_bytes() const { return channels * size_of(depth); }
  bool is_deep() const { return depth != Depth::U8; }
  bool has_alpha() const { return kind == Channels::Colour && channels % 2 == 0; }
  /// The channels other than alpha.
  int64_t colours() const { return channels - (has_alpha() ? 1 : 0); }
  bool operator==(const Image&) const = default;

  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  Depth depth = Depth::U8;
  Channels kind = Channels::Colour;
  float stated_white = 0;  ///< Of a deep image, if its file says, as one of 12 bits does.
  /// Of 8 bits that show a deep image, the values that became black and white.
  std::optional<ValueRange> shown_range;
  std::vector<uint8_t> pixels;  ///< The values' bytes, which at 8 bits are the values.
};

struct Box {
  int64_t bottom() const { return top + height; }
  int64_t right() const { return left + width; }
  bool overlaps(const Box& other) const {
    return top < other.bottom() && other.top < bottom() && left < other.right() &&
           other.left < right();
  }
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
/// Mirrors and turns an image as an EXIF orientation from 1 to 8 asks.
Image oriented(Image stored, int orientation);

/// 0 to 1 becomes 0 to 255, rounded, and anything beyond is cut off.
inline uint8_t to_byte(float value) {
  return static_cast<uint8_t>(std::lrint(255 * std::clamp(value, 0.0F, 1.0F)));
}

// ---- channels.cpp

/// Of red, green and blue, by the ITU-R BT.601 weights.
template <class T>
float brightness_of(const T* rgb) {
  return static_cast<float>(299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2]) / 1000;
}

/// Drops alpha, as a viewer would on a white page.
Image over_white(Image image);
/// Grey to RGB, or RGB to its brightness. Two or three bands count as red, green
/// and blue. It throws if that cannot give so many channels. The image must have no alpha.
Image with_channels(Image image, int64_t channels);
/// `count` channels from `first` on: grey if it is one, and RGB if it is three.
Image channels_of(const Image& image, int64_t first, int64_t count = 1);
/// Copies all of `part`'s channels into `image`, from its channel `first` on.
void set_channels(Image& image, int64_t first, const Image& part);

// ---- image_file.cpp

/// 268 million, which is more than any camera takes.
constexpr int64_t kMostPixels = int64_t{1} << 28;
constexpr int64_t kMostChannels = 256;

struct StoredImage {
  Image image;
  /// An ICC profile, in whatever way the file stated its colours. It is empty if it states none.
  std::string colour_profile = {};
};

/// Decodes a file by its content, upright, with the depth, channels and values that it has. Only
/// inks and Lab become sRGB. With a `least_side`, a large JPEG is shrunk as it is decoded, which is
/// faster, but no side goes under that.
StoredImage load_as_stored(const Path& path, int64_t least_side = 0);
inline Image load_with_own_channels(const Path& path) { return load_as_stored(path).image; }
inline std::string load_colour_profile(const Path& path) {
  return load_as_stored(path).colour_profile;
}
/// As stored, but a PNG with a palette of colours gives each pixel's index in it.
Image load_indexed(const Path& path);
/// An image with no pixels that has the depth and colours of the file. It may read only the header.
Image load_kind(const Path& path);
/// As stored, but with its colours in sRGB, which is what a model should be given.
Image load_in_srgb(const Path& path, int64_t least_side = 0);
/// In 8-bit RGB, as a viewer shows it.
Image load_image(const Path& path);

/// As load_in_srgb() and load_image(), from a file's bytes that are in memory already.
Image decode_in_srgb(std::string bytes, int64_t least_side = 0);
Image decode_image(std::string bytes);

/// Whether the name ends in .png, .jpg, .jpeg, .tif or .tiff,
/// which say how save_image() encodes it.
bool can_save_as(const Path& path);
/// Whether a PNG would keep its values and channels.
bool fits_png(const Image& image);
/// Throws if the file's format cannot hold an image of that kind and of this size.
void check_can_save(const Path& path, int64_t height, int64_t width, const Image& kind);
/// A TIFF holds any image. A PNG holds 8 or 16 unsigned bits and a JPEG 8, so other values are
/// stored there as a viewer shows them. A profile of another kind than the image is left out.
void save_image(const Path& path, const Image& image, const std::string& colour_profile = "");
/// An 8-bit RGB image as it would be after saving it as a JPEG of that quality.
Image through_jpeg(const Image& image, int quality);

}  // namespace fovea
