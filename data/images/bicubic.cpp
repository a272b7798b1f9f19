#include "data/bicubic.h"

#include "data/images/depth.h"
#include "data/resize.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Bicubic overshoots at an edge. Past white, a 12-bit picture would no longer look like one.
ValueRange bounds_for(const Image& image) {
  constexpr float kAny = std::numeric_limits<float>::infinity();
  if (image.depth == Depth::F32 || image.depth == Depth::I16) return {-kAny, kAny};
  return nominal_range(image);
}

/// A row at a time, so that it needs no memory beyond the result's.
template <class T>
Image resample(const Image& image, Size2 used, Size2 size) {
  const auto rows = bicubic_taps(used.height, size.height);
  const auto columns = bicubic_taps(used.width, size.width);
  const int64_t channels = image.channels;
  const auto stored = [bounds = bounds_for(image), opaque = opaque_alpha(image),
                       has_alpha = image.has_alpha(), channels](float value, int64_t i) -> T {
    if constexpr (std::is_same_v<T, uint8_t>) return to_byte(value / 255);
    const bool is_alpha = has_alpha && i % channels == channels - 1;
    return nearest<T>(is_alpha ? std::clamp(value, 0.0F, opaque)
                               : std::clamp(value, bounds.low, bounds.high));
  };
  Image result = image.blank(size.height, size.width);
  parallel_ranges(size.height, 128, [&](int64_t begin, int64_t end) {
    std::vector<float> line(used.width * channels);
    for (int64_t row = begin; row < end; ++row) {
      std::ranges::fill(line, 0.0F);
      for (const auto& [source, weight] : rows[row]) {
        const T* from = image.at<T>(source, 0);
        for (float& value : line) value += weight * static_cast<float>(*from++);
      }
      // MATLAB keeps the image's own type between the passes.
      for (int64_t i = 0; i < std::ssize(line); ++i) line[i] = stored(line[i], i);
      T* to = result.at<T>(row, 0);
      for (int64_t i = 0; i < size.width * channels; ++i) {
        float sum = 0;
        for (const auto& [source, weight] : columns[i / channels])
          sum += weight * line[source * channels + i % channels];
        to[i] = stored(sum, i);
      }
    }
  });
  return result;
}

Image resample(const Image& image, Size2 used, Size2 size) {
  if (size.height == image.height && size.width == image.width) return image;
  return with_value_type(image.depth, [&]<class T>(T) { return resample<T>(image, used, size); });
}

}  // namespace

std::vector<std::vector<BicubicTap>> bicubic_taps(int64_t source, int64_t resized) {
  const double scale = static_cast<double>(source) / static_cast<double>(resized);
  const double widening = std::max(1.0, scale);
  std::vector<std::vector<BicubicTap>> all(resized);
  for (int64_t out = 0; out < resized; ++out) {
    const double centre = (static_cast<double>(out) + 0.5) * scale - 0.5;
    for (auto in = static_cast<int64_t>(std::ceil(centre - 2 * widening));
         static_cast<double>(in) < centre + 2 * widening; ++in) {
      const double weight =
          filter_weight(Filter::Bicubic, (static_cast<double>(in) - centre) / widening) / widening;
      all[out].push_back({std::clamp<int64_t>(in, 0, source - 1), static_cast<float>(weight)});
    }
  }
  return all;
}

Image enlarge(const Image& image, int64_t factor) {
  return resample(image, {image.height, image.width},
                  {image.height * factor, image.width * factor});
}

Image shrink(const Image& image, int64_t factor) {
  const Size2 size(image.height / factor, image.width / factor);
  if (size.height * size.width == 0)
    fail("{}x{} is too small to shrink by {}", image.width, image.height, factor);
  return resample(image, {size.height * factor, size.width * factor}, size);
}

}  // namespace fovea
