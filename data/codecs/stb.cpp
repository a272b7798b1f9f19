#include <stb_image.h>

#include "data/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {

Image decode_with_stb(const File& file) {
  const auto size = static_cast<int>(file.bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  // A BMP whose rows run downwards states a negative height.
  if (stbi_info_from_memory(file.data(), size, &width, &height, &channels) != 0)
    check_size(std::abs(int64_t{height}), width);
  // Asked for four, stb_image also applies a PNG's one transparent colour.
  const auto pixels = owned(stbi_load_from_memory(file.data(), size, &width, &height, &channels, 4),
                            stbi_image_free);
  if (pixels) {
    return to_image({.pixels = pixels.get(),
                     .height = height,
                     .width = width,
                     .is_grey = channels < 3,
                     .has_alpha = channels % 2 == 0});
  }
  const std::string_view reason = stbi_failure_reason();
  if (reason == "outofmem") throw std::bad_alloc();
  if (reason != "unknown image type") fail("it is cut short, damaged or unusual ({})", reason);
  fail("it is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP, GIF, TGA or PNM image");
}

}  // namespace fovea::codecs
