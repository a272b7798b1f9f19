#include <libexif/exif-data.h>

#include "data/images/codecs/codecs.h"
#include "data/images/colour.h"
#include "data/images/depth.h"
#include "tensor/error.h"
#include "tensor/support/host.h"

namespace fovea::codecs {
namespace {

template <class Test>
bool every_pixel(const Image& image, const Test& test) {
  return with_value_type(image.depth, [&]<class T>(T) {
    const std::span<const T> values = image.values<T>();
    for (size_t i = 0; i < values.size(); i += image.channels) {
      if (!test(&values[i])) return false;
    }
    return true;
  });
}

}  // namespace

void check_size(int64_t height, int64_t width, int64_t pixel_bytes) {
  if (std::min(height, width) < 1) fail("it has no pixels");
  if (height > kMostPixels / width)
    fail("{}x{} is over the limit of {} megapixels", width, height, kMostPixels / 1'000'000);
  require_memory(2 * pixel_bytes * height * width);  // The library's pixels, and our copy.
}

void copy_rows(const uint8_t* pixels, int64_t row_bytes, Image& image) {
  for (int64_t row = 0; row < image.height; ++row)
    std::copy_n(pixels + row * row_bytes, image.width * image.pixel_bytes(), image.at(row, 0));
}

Image without_unused_alpha(Image image) {
  const int64_t colours = image.colours();
  const float opaque = opaque_alpha(image);
  const auto is_opaque = [=](const auto* pixel) { return pixel[colours] >= opaque; };
  if (image.has_alpha() && every_pixel(image, is_opaque)) return channels_of(image, 0, colours);
  return image;
}

Image grey_if_colourless(Image image) {
  const auto is_grey = [](const auto* rgb) { return rgb[0] == rgb[1] && rgb[0] == rgb[2]; };
  if (image.channels == 3 && every_pixel(image, is_grey)) return channels_of(image, 0);
  return image;
}

void divide_by_alpha(Image& image) {
  const int64_t colours = image.colours();
  const float opaque = opaque_alpha(image);
  with_value_type(image.depth, [&]<class T>(T) {
    for (T* pixel = image.at<T>(0, 0); pixel != image.at<T>(image.height, 0);
         pixel += image.channels) {
      for (int64_t c = 0; c < colours && pixel[colours] > 0; ++c)
        pixel[c] = nearest<T>(opaque * pixel[c] / pixel[colours]);
    }
  });
}

void read_exif(std::string_view block, Decoded& decoded) {
  if (block.starts_with("II") || block.starts_with("MM"))  // libexif wants JPEG's title on it.
    return read_exif(std::string("Exif\0\0", 6).append(block), decoded);
  const auto exif =
      owned(exif_data_new_from_data(reinterpret_cast<const uint8_t*>(block.data()), block.size()),
            exif_data_unref);
  if (!exif) return;
  const ExifEntry* turn = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (turn != nullptr && turn->format == EXIF_FORMAT_SHORT && turn->size >= 2)
    decoded.orientation = exif_get_short(turn->data, exif_data_get_byte_order(exif.get()));

  // A camera that is set to Adobe RGB embeds no profile, and says so only here.
  const ExifEntry* rules =
      exif_content_get_entry(exif->ifd[EXIF_IFD_INTEROPERABILITY], EXIF_TAG_INTEROPERABILITY_INDEX);
  if (decoded.colour_profile.empty() && rules != nullptr && rules->size >= 3 &&
      std::equal(rules->data, rules->data + 3, "R03"))
    decoded.colour_profile = profile_from_gamma(kAdobeRgbPrimaries, 563.0 / 256, /*is_grey=*/false);
}

}  // namespace fovea::codecs
