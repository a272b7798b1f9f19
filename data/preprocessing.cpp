#include "data/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "tensor/error.h"

namespace fovea {

void Preprocessing::validate() const {
  constexpr int64_t kLargestSide = 8192;
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kLargestSide) {
    fail("an input of {}x{} is not within 1 to {} pixels a side", size.width, size.height,
         kLargestSide);
  }
  if (crop_fraction < 0.1 || crop_fraction > 1) {
    fail("a crop fraction of {} is not from 0.1 to 1", crop_fraction);
  }
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if ((channels() != 1 && channels() != 3) || deviation.size() != mean.size() ||
      std::ranges::min(deviation) <= 0 || !std::ranges::all_of(mean, is_finite) ||
      !std::ranges::all_of(deviation, is_finite)) {
    fail("preprocessing needs a mean and a positive deviation for each of 1 or 3 channels");
  }
}

Image Preprocessing::fit(Image image) const {
  image = with_channels(std::move(image), channels());
  const auto before_crop = [&](int64_t side) {
    return static_cast<int64_t>(static_cast<double>(side) / crop_fraction);
  };
  Size2 cover(before_crop(size.height), before_crop(size.width));
  if (image.height * cover.width > image.width * cover.height) {
    cover.height = cover.width * image.height / image.width;
  } else {
    cover.width = cover.height * image.width / image.height;
  }
  if (crop_fraction == 1 && image.height == size.height && image.width == size.width) return image;

  // Halves round to even, as in torchvision.
  const auto margin = [](int64_t spare) { return std::llrint(static_cast<double>(spare) / 2); };
  const Box centre{margin(cover.height - size.height), margin(cover.width - size.width),
                   size.height, size.width};
  return resize_and_crop(image, cover, centre, filter);
}

void Preprocessing::standardise(const Image& fitted, std::span<float> out) const {
  if (fitted.height != size.height || fitted.width != size.width || fitted.channels != channels()) {
    fail("an image of {}x{}x{} has not been fitted to the input; call prepare_images() first",
         fitted.height, fitted.width, fitted.channels);
  }
  const size_t step = mean.size();
  for (size_t c = 0; c < step; ++c) {
    const float scale = 1 / (255 * deviation[c]);
    const float shift = -mean[c] / deviation[c];
    for (size_t i = c; i < out.size(); i += step) {
      out[i] = static_cast<float>(fitted.pixels[i]) * scale + shift;
    }
  }
}

Tensor Preprocessing::to_tensor(const Image& image) const {
  Tensor batch = Tensor::empty(batch_shape(1));
  standardise(fit(image), batch.mutable_values());
  return batch;
}

}  // namespace fovea
