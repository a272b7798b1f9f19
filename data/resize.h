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

/// The colour between pixels, whose centres are whole numbers. Edge pixels extend outwards.
template <class T>
void sample_bilinear(const Image& image, float y, float x, T* out) {
  y = std::clamp(y, 0.0F, static_cast<float>(image.height - 1));
  x = std::clamp(x, 0.0F, static_cast<float>(image.width - 1));
  const auto row = static_cast<int64_t>(y);
  const auto column = static_cast<int64_t>(x);
  const float down = y - static_cast<float>(row);
  const float across = x - static_cast<float>(column);

  const int64_t channels = image.channels;
  const T* upper = image.at<T>(0, 0) + (row * image.width + column) * channels;
  const T* lower = row + 1 < image.height ? upper + image.width * channels : upper;
  const int64_t next = column + 1 < image.width ? channels : 0;
  const auto blend = [](float a, float b, float share) { return a + (b - a) * share; };
  for (int64_t c = 0; c < channels; ++c) {
    const float value = blend(blend(upper[c], upper[c + next], across),
                              blend(lower[c], lower[c + next], across), down);
    // A blend needs no clamping, so for bytes this is a faster nearest().
    // NOLINTNEXTLINE(bugprone-incorrect-roundings)
    out[c] = std::is_same_v<T, uint8_t> ? static_cast<T>(value + 0.5F) : nearest<T>(value);
  }
}

}  // namespace fovea
