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
inline void sample_bilinear(const Image& image, float y, float x, uint8_t* out) {
  y = std::clamp(y, 0.0F, static_cast<float>(image.height - 1));
  x = std::clamp(x, 0.0F, static_cast<float>(image.width - 1));
  const auto row = static_cast<int64_t>(y);
  const auto column = static_cast<int64_t>(x);
  const float down = y - static_cast<float>(row);
  const float across = x - static_cast<float>(column);
  const uint8_t* upper = image.at(row, column);
  const uint8_t* lower = image.at(std::min(row + 1, image.height - 1), column);
  const int64_t channels = image.channels;
  const int64_t next = column + 1 < image.width ? channels : 0;
  const auto blend = [](float a, float b, float share) { return a + (b - a) * share; };
  for (int64_t c = 0; c < channels; ++c) {
    const float value = blend(blend(upper[c], upper[c + next], across),
                              blend(lower[c], lower[c + next], across), down);
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and lround is slow.
    out[c] = static_cast<uint8_t>(value + 0.5F);
  }
}

}  // namespace fovea
