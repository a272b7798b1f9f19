// PNG, through libpng.
#include <png.h>
#include <zlib.h>

#include "data/images/codecs/codecs.h"
#include "data/images/colour.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

void throw_error(png_structp /*png*/, const char* message) { fail("libpng says: {}", message); }
void ignore_warning(png_structp /*png*/, const char* /*message*/) {}

struct Reader {
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_error, ignore_warning);
  png_infop info = png_create_info_struct(png);
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }
};

struct Writer {
  png_structp png =
      png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_error, ignore_warning);
  png_infop info = png_create_info_struct(png);
  ~Writer() { png_destroy_write_struct(&png, &info); }
};

void read_bytes(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (rest.copy(reinterpret_cast<char*>(to), count) < count) fail("it is cut short");
  rest.remove_prefix(count);
}

void write_bytes(png_structp png, png_bytep bytes, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(bytes), count);
}

/// libpng would drop some old sRGB profiles, and give up on a whole file for a faulty one.
void be_lenient(png_structp png) {
  png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
  png_set_benign_errors(png, 1);
}

/// Programs that shrink files give a grey picture a palette, in any order. Its levels still count.
bool has_palette_of_colours(png_structp png, png_infop info) {
  png_colorp entries = nullptr;
  int count = 0;
  if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE) return false;
  png_get_PLTE(png, info, &entries, &count);
  return std::any_of(entries, entries + count, [](const png_color& entry) {
    return entry.red != entry.green || entry.green != entry.blue;
  });
}

Image read_pixels(png_structp png, png_infop info, bool keeps_indices) {
  const bool has_alpha = (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) != 0;
  if (keeps_indices && has_palette_of_colours(png, info)) {
    png_set_packing(png);
  } else {
    png_set_expand(png);  // Palettes, fewer than 8 bits, and a transparent colour.
  }
  png_set_swap(png);  // The file is big-endian.
  png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  const Depth depth = png_get_bit_depth(png, info) == 16 ? Depth::U16 : Depth::U8;
  Image image(height, width, png_get_channels(png, info), depth);
  std::vector<png_bytep> rows(height);
  for (int64_t row = 0; row < height; ++row) rows[row] = image.at(row, 0);
  png_read_image(png, rows.data());
  if (has_alpha) return image;
  return without_unused_alpha(std::move(image));
}

/// Older libpngs do not know cICP, so every one is told to hand it over unread.
void keep_code_points(png_structp png) {
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS,
                              reinterpret_cast<png_const_bytep>("cICP"), 1);
}

/// From the first of the chunks that state colours, in the standard's order of precedence.
std::string colour_profile(png_structp png, png_infop info, bool is_grey) {
  png_unknown_chunkp code_points = nullptr;
  if (png_get_unknown_chunks(png, info, &code_points) > 0 && code_points->size == 4)
    return profile_from_code_points(code_points->data[0], code_points->data[1], is_grey);
  char* name = nullptr;
  int compression = 0;
  png_bytep bytes = nullptr;
  png_uint_32 size = 0;
  if (png_get_iCCP(png, info, &name, &compression, &bytes, &size) != 0)
    return {bytes, bytes + size};
  if (png_get_valid(png, info, PNG_INFO_sRGB) != 0) return "";

  Chromaticities primaries = kSrgbPrimaries;
  std::apply([&](auto&... xy) { png_get_cHRM(png, info, &xy...); }, primaries);
  double encoding = 0;
  if (png_get_gAMA(png, info, &encoding) == 0)
    return profile_from_gamma(primaries, std::nullopt, is_grey);
  return profile_from_gamma(primaries, 1 / encoding, is_grey);
}

}  // namespace

Decoded decode_png(const File& file) {
  const Reader reader;
  const auto& [png, info] = reader;
  std::string_view rest = file.bytes;
  png_set_read_fn(png, &rest, read_bytes);
  be_lenient(png);
  keep_code_points(png);
  png_read_info(png, info);
  check_size(png_get_image_height(png, info), png_get_image_width(png, info));

  const bool is_grey = (png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR) == 0;
  if (!file.needs_pixels)
    return {
        Image(0, 0, is_grey ? 1 : 3, png_get_bit_depth(png, info) == 16 ? Depth::U16 : Depth::U8)};
  Decoded decoded{.colour_profile = colour_profile(png, info, is_grey)};
  decoded.image = read_pixels(png, info, file.keeps_indices);
  png_read_end(png, info);  // EXIF may follow the pixels.
  png_bytep exif = nullptr;
  png_uint_32 size = 0;
  if (png_get_eXIf_1(png, info, &size, &exif) != 0)
    read_exif({reinterpret_cast<char*>(exif), size}, decoded);
  return decoded;
}

std::string encode_png(const Image& image, std::string_view colour_profile) {
  const Writer writer;
  const auto& [png, info] = writer;
  std::string file;
  file.reserve(image.pixels.size());  // Untouched pages cost nothing, and growing would copy.
  png_set_write_fn(png, &file, write_bytes, [](png_structp) {});
  be_lenient(png);
  const int kind = (image.colours() == 3 ? PNG_COLOR_MASK_COLOR : 0) |
                   (image.has_alpha() ? PNG_COLOR_MASK_ALPHA : 0);
  png_set_IHDR(png, info, image.width, image.height, image.is_deep() ? 16 : 8, kind,
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  if (!colour_profile.empty()) {
    png_set_iCCP(png, info, "ICC profile", PNG_COMPRESSION_TYPE_DEFAULT,
                 reinterpret_cast<const uint8_t*>(colour_profile.data()), colour_profile.size());
  }
  // After PNG's filters, a search for long matches finds few in a photo, and takes most of the
  // time.
  png_set_compression_strategy(png, Z_RLE);
  png_write_info(png, info);
  png_set_swap(png);
  for (int64_t row = 0; row < image.height; ++row) png_write_row(png, image.at(row, 0));
  png_write_end(png, nullptr);
  return file;
}

}  // namespace fovea::codecs
