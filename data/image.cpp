#include "data/image.h"

namespace fovea {

Box clipped(const Box& box, const Image& image) {
  const int64_t top = std::clamp<int64_t>(box.top, 0, image.height);
  const int64_t left = std::clamp<int64_t>(box.left, 0, image.width);
  return {top, left, std::clamp(box.bottom(), top, image.height) - top,
          std::clamp(box.right(), left, image.width) - left};
}

Image crop(const Image& image, const Box& box) {
  Image part(box.height, box.width, image.channels);
  for (int64_t row = 0; row < box.height; ++row) {
    std::copy_n(image.at(box.top + row, box.left), box.width * image.channels, part.at(row, 0));
  }
  return part;
}

Image middle_of(const Image& image, int64_t side, int64_t multiple) {
  const int64_t height = std::min(side, image.height) / multiple * multiple;
  const int64_t width = std::min(side, image.width) / multiple * multiple;
  return crop(image, {(image.height - height) / 2, (image.width - width) / 2, height, width});
}

Image over_white(Image image) {
  if (!image.has_alpha()) return image;
  Image opaque(image.height, image.width, image.colours());
  uint8_t* to = opaque.pixels.data();
  for (size_t at = 0; at < image.pixels.size(); at += image.channels) {
    const int alpha = image.pixels[at + opaque.channels];
    for (int64_t c = 0; c < opaque.channels; ++c)
      *to++ = (image.pixels[at + c] * alpha + 255 * (255 - alpha) + 127) / 255;
  }
  return opaque;
}

Image oriented(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposed = orientation >= 5;
  const bool mirrored = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool upside_down =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image(transposed ? stored.width : stored.height, transposed ? stored.height : stored.width,
              stored.channels);
  for (int64_t row = 0; row < stored.height; ++row) {
    for (int64_t column = 0; column < stored.width; ++column) {
      const int64_t y = upside_down ? stored.height - 1 - row : row;
      const int64_t x = mirrored ? stored.width - 1 - column : column;
      std::copy_n(stored.at(row, column), stored.channels,
                  transposed ? image.at(x, y) : image.at(y, x));
    }
  }
  return image;
}

Image with_channels(Image image, int64_t channels) {
  if (image.channels == channels) return image;
  Image converted(image.height, image.width, channels);
  for (int64_t pixel = 0; pixel < image.height * image.width; ++pixel) {
    const uint8_t* from = &image.pixels[pixel * image.channels];
    const int grey = image.channels == 1
                         ? from[0]
                         : (299 * from[0] + 587 * from[1] + 114 * from[2] + 500) / 1000;
    std::fill_n(&converted.pixels[pixel * channels], channels, grey);
  }
  return converted;
}

}  // namespace fovea
