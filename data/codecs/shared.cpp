#include <libexif/exif-data.h>

#include "data/codecs/codecs.h"
#include "tensor/error.h"
#include "tensor/host.h"

namespace fovea::codecs {
namespace {

bool is_opaque(const Rgba& rgba) {
  for (int64_t row = 0; row < rgba.height; ++row) {
    for (int64_t column = 0; column < rgba.width; ++column) {
      if (rgba.pixels[row * rgba.row_bytes + 4 * column + 3] < 255) return false;
    }
  }
  return true;
}

void divide_by_alpha(Image& image) {
  const int64_t colours = image.colours();
  for (int64_t i = 0; i < image.height * image.width; ++i) {
    uint8_t* pixel = image.at(0, i);
    const int alpha = std::max<int>(pixel[colours], 1);
    for (int64_t c = 0; c < colours; ++c)
      pixel[c] = std::min(255, (255 * pixel[c] + alpha / 2) / alpha);
  }
}

}  // namespace

void check_size(int64_t height, int64_t width) {
  if (std::min(height, width) < 1) fail("it has no pixels");
  if (height > kMostPixels / width)
    fail("{}x{} is over the limit of {} megapixels", width, height, kMostPixels / 1'000'000);
  require_memory(8 * height * width);  // The library's pixels, and our copy.
}

Image to_image(const Rgba& rgba) {
  const bool has_alpha = rgba.has_alpha || !is_opaque(rgba);
  const int colours = rgba.is_grey ? 1 : 3;
  Image image(rgba.height, rgba.width, colours + (has_alpha ? 1 : 0));
  uint8_t* to = image.pixels.data();
  for (int64_t row = 0; row < rgba.height; ++row) {
    const uint8_t* from = rgba.pixels + row * rgba.row_bytes;
    for (const uint8_t* end = from + 4 * rgba.width; from != end; from += 4) {
      for (int c = 0; c < colours; ++c) *to++ = from[c];
      if (has_alpha) *to++ = from[3];
    }
  }
  if (has_alpha && rgba.is_premultiplied) divide_by_alpha(image);
  return image;
}

int exif_orientation(std::string_view bytes) {
  if (bytes.starts_with("II") || bytes.starts_with("MM"))  // libexif wants JPEG's title on it.
    return exif_orientation(std::string("Exif\0\0", 6).append(bytes));
  const auto exif =
      owned(exif_data_new_from_data(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()),
            exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

}  // namespace fovea::codecs
