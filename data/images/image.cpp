#include "data/image.h"

namespace fovea {

Image Image::blank(int64_t new_height, int64_t new_width) const {
  Image zeros(new_height, new_width, channels, depth, kind);
  zeros.stated_white = stated_white;
  zeros.shown_range = shown_range;
  return zeros;
}

Box clipped(const Box& box, const Image& image) {
  const int64_t top = std::clamp<int64_t>(box.top, 0, image.height);
  const int64_t left = std::clamp<int64_t>(box.left, 0, image.width);
  return {top, left, std::clamp(box.bottom(), top, image.height) - top,
          std::clamp(box.right(), left, image.width) - left};
}

Image crop(const Image& image, const Box& box) {
  Image part = image.blank(box.height, box.width);
  for (int64_t row = 0; row < box.height; ++row) {
    std::copy_n(image.at(box.top + row, box.left), box.width * image.pixel_bytes(),
                part.at(row, 0));
  }
  return part;
}

Image middle_of(const Image& image, int64_t side, int64_t multiple) {
  const int64_t height = std::min(side, image.height) / multiple * multiple;
  const int64_t width = std::min(side, image.width) / multiple * multiple;
  return crop(image, {(image.height - height) / 2, (image.width - width) / 2, height, width});
}

Image oriented(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposed = orientation >= 5;
  const bool mirrored = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool upside_down =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image = transposed ? stored.blank(stored.width, stored.height)
                           : stored.blank(stored.height, stored.width);
  const int64_t bytes = stored.pixel_bytes();
  for (int64_t row = 0; row < stored.height; ++row) {
    for (int64_t column = 0; column < stored.width; ++column) {
      const int64_t y = upside_down ? stored.height - 1 - row : row;
      const int64_t x = mirrored ? stored.width - 1 - column : column;
      std::copy_n(stored.at(row, column), bytes, transposed ? image.at(x, y) : image.at(y, x));
    }
  }
  return image;
}

}  // namespace fovea
