#pragma once

#include <algorithm>

#include "data/image.h"
#include "kernels/window.h"

namespace fovea {

enum class Filter : uint8_t { Bilinear, Bicubic };

/// "bilinear" or "bicubic".
Filter filter_named(const std::string& name);

/// Of a source pixel at this distance. The bicubic is Keys's, with a = -0.5.
double filter_weight(Filter filter, double distance);

/// Resizes as Pillow does: when shrinking, the filter widens so that every pixel counts.
Image resize(const Image& image, Size2 size, Filter filter);

/// The part `box` of the resized image. Only that part is computed.
Image resize_and_crop(const Image& image, Size2 size, const Box& box, Filter filter);

/// Gives the colours between pixels, whose centres are whole numbers. Edge pixels extend outwards.
/// If kChannels is not 0, it is the image's number of channels, and the loop over them is unrolled.
template <class T, int64_t kChannels = 0>
class BilinearSampler {
 public:
  explicit BilinearSampler(const Image& image)
      : pixels_(image.at<T>(0, 0)),
        height_(image.height),
        width_(image.width),
        channels_(image.channels) {}

  [[gnu::always_inline]] void sample(float y, float x, T* out) const {
    y = std::min(std::max(y, 0.0F), static_cast<float>(height_ - 1));
    x = std::min(std::max(x, 0.0F), static_cast<float>(width_ - 1));
    const auto row = static_cast<int64_t>(y);
    const auto column = static_cast<int64_t>(x);
    const float down = y - static_cast<float>(row);
    const float across = x - static_cast<float>(column);

    const int64_t channels = kChannels > 0 ? kChannels : channels_;
    const T* upper = pixels_ + (row * width_ + column) * channels;
    if (down == 0 && across == 0) {  // As for every pixel of a flip, or of a move by whole pixels.
      for (int64_t c = 0; c < channels; ++c) out[c] = upper[c];
      return;
    }
    const T* lower = row + 1 < height_ ? upper + width_ * channels : upper;
    const int64_t next = column + 1 < width_ ? channels : 0;
    const auto blend = [](float a, float b, float share) { return a + (b - a) * share; };
#pragma GCC unroll 3
    for (int64_t c = 0; c < channels; ++c) {
      const float value = blend(blend(upper[c], upper[c + next], across),
                                blend(lower[c], lower[c + next], across), down);
      // A blend needs no clamping, so for bytes this is a faster nearest().
      // NOLINTNEXTLINE(bugprone-incorrect-roundings)
      out[c] = std::is_same_v<T, uint8_t> ? static_cast<T>(value + 0.5F) : nearest<T>(value);
    }
  }

 private:
  const T* pixels_;
  int64_t height_;
  int64_t width_;
  int64_t channels_;
};

}  // namespace fovea
