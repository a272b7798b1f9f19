#include "data/bicubic.h"

#include "data/resize.h"
#include "kernels/parallel.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// A row at a time, so that it needs no memory beyond the result's.
Image resample(const Image& image, Size2 used, Size2 size) {
  const auto rows = bicubic_taps(used.height, size.height);
  const auto columns = bicubic_taps(used.width, size.width);
  const int64_t channels = image.channels;
  Image result(size.height, size.width, channels);
  parallel_ranges(size.height, 128, [&](int64_t begin, int64_t end) {
    std::vector<float> line(used.width * channels);
    for (int64_t row = begin; row < end; ++row) {
      std::ranges::fill(line, 0.0F);
      for (const auto& [source, weight] : rows[row]) {
        const uint8_t* from = image.at(source, 0);
        for (float& value : line) value += weight * static_cast<float>(*from++);
      }
      for (float& value : line)
        value = to_byte(value / 255);  // MATLAB keeps bytes between the passes.
      for (int64_t i = 0; i < size.width * channels; ++i) {
        float sum = 0;
        for (const auto& [source, weight] : columns[i / channels])
          sum += weight * line[source * channels + i % channels];
        result.at(row, 0)[i] = to_byte(sum / 255);
      }
    }
  });
  return result;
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
