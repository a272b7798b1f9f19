// Image formats, each through its own library. Errors give the cause, and the caller adds the path.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "data/image.h"

namespace fovea::codecs {

struct File {
  const uint8_t* data() const { return reinterpret_cast<const uint8_t*>(bytes.data()); }

  std::string bytes;
  int64_t least_side = 0;      ///< As for load_as_stored().
  bool needs_pixels = true;    ///< If not, a decoder may stop at the header and give no rows.
  bool keeps_indices = false;  ///< As for load_indexed().
};

struct Decoded {
  Image image;
  int orientation = 1;  ///< As in EXIF.
  std::string colour_profile = {};
};

Decoded decode_jpeg(const File& file);
Decoded decode_png(const File& file);
Decoded decode_pnm(const File& file);
Decoded decode_webp(const File& file);
/// HEIC and AVIF.
Decoded decode_heif(const File& file);
Decoded decode_tiff(const File& file);
Decoded decode_bmp(const File& file);
/// GIF and TGA, and BMP unless it is run-length encoded.
Decoded decode_with_stb(const File& file);

// These two serve format_1.h.
/// Whatever is missing from a damaged JPEG is grey.
Decoded decode_jpeg_despite_damage(const File& file);
/// A TIFF's first page in 8 bits, as libtiff would show it.
Decoded render_tiff(const File& file);

/// The image must have 8 bits and no alpha.
std::string encode_jpeg(const Image& image, int quality, std::string_view colour_profile);
/// The image must have 8 or 16 unsigned bits.
std::string encode_png(const Image& image, std::string_view colour_profile);
std::string encode_tiff(const Image& image, std::string_view colour_profile);

// ---- shared.cpp

/// Each decoder calls this before it allocates.
void check_size(int64_t height, int64_t width, int64_t pixel_bytes = 4);

/// Copies a library's pixels, whose rows may have padding between them.
void copy_rows(const uint8_t* pixels, int64_t row_bytes, Image& image);
Image without_unused_alpha(Image image);
/// For the formats whose decoders give RGB for a grey file too.
Image grey_if_colourless(Image image);
/// For colours that were stored multiplied by alpha.
void divide_by_alpha(Image& image);

/// Takes the orientation from an EXIF block, and the colour space too unless there is a profile.
void read_exif(std::string_view block, Decoded& decoded);

/// Frees a C library's object with that library's function.
template <class Object, class Free>
auto owned(Object* object, Free free) {
  return std::unique_ptr<Object, Free>(object, free);
}

}  // namespace fovea::codecs
