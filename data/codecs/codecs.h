// Image formats, each through its own library. Errors give the cause, and the caller adds the path.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "data/image.h"

namespace fovea::codecs {

struct File {
  const uint8_t* data() const { return reinterpret_cast<const uint8_t*>(bytes.data()); }

  Path path;
  std::string bytes;
};

/// What a file says about its pixels.
struct Notes {
  int orientation = 1;  ///< As in EXIF.
  std::string colour_profile = {};
};

/// JPEG, PNG, BMP, GIF and TGA.
Image decode_with_stb(const File& file);
Image decode_pnm(const File& file);
Image decode_webp(const File& file);
/// HEIC and AVIF, which come out upright.
Image decode_heif(const File& file);
Image decode_tiff(const File& file);

Notes notes_of_jpeg(const File& file);
Notes notes_of_png(const File& file);
Notes notes_of_webp(const File& file);
Notes notes_of_heif(const File& file);
Notes notes_of_tiff(const File& file);

/// The image must have no alpha.
std::string encode_jpeg(const Image& image, int quality, std::string_view colour_profile);
std::string encode_png(const Image& image, std::string_view colour_profile);

// ---- shared.cpp

/// Each decoder calls this before it allocates.
void check_size(int64_t height, int64_t width);

/// Four bytes a pixel, which is what every library can give.
struct Rgba {
  const uint8_t* pixels;
  int64_t height;
  int64_t width;
  int64_t row_bytes = 4 * width;
  bool is_grey = false;
  bool has_alpha = false;         ///< Any pixel that is not opaque says so too.
  bool is_premultiplied = false;  ///< Whether the colours were multiplied by alpha.
};

Image to_image(const Rgba& rgba);

/// From a whole JPEG file, or from a bare EXIF block.
int exif_orientation(std::string_view bytes);

/// Frees a C library's object with that library's function.
template <class Object, class Free>
auto owned(Object* object, Free free) {
  return std::unique_ptr<Object, Free>(object, free);
}

}  // namespace fovea::codecs
