// stb_image decodes PNG, but it knows nothing of profiles and EXIF, and to write a large image it
// would make two more copies.
#include <png.h>

#include "data/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

void throw_error(png_structp /*png*/, const char* message) { fail("{}", message); }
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

}  // namespace

Notes notes_of_png(const File& file) {
  const Reader reader;
  const auto& [png, info] = reader;
  std::string_view rest = file.bytes;
  png_set_read_fn(png, &rest, read_bytes);
  be_lenient(png);
  png_read_info(png, info);
  check_size(png_get_image_height(png, info), png_get_image_width(png, info));

  Notes notes;
  png_bytep bytes = nullptr;
  png_uint_32 size = 0;
  if (png_get_eXIf_1(png, info, &size, &bytes) != 0)
    notes.orientation = exif_orientation({reinterpret_cast<char*>(bytes), size});
  char* name = nullptr;
  int compression = 0;
  if (png_get_iCCP(png, info, &name, &compression, &bytes, &size) != 0)
    notes.colour_profile.assign(bytes, bytes + size);
  return notes;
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
  png_set_IHDR(png, info, image.width, image.height, 8, kind, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  if (!colour_profile.empty()) {
    png_set_iCCP(png, info, "ICC profile", PNG_COMPRESSION_TYPE_DEFAULT,
                 reinterpret_cast<const uint8_t*>(colour_profile.data()), colour_profile.size());
  }
  png_write_info(png, info);
  for (int64_t row = 0; row < image.height; ++row) png_write_row(png, image.at(row, 0));
  png_write_end(png, nullptr);
  return file;
}

}  // namespace fovea::codecs
