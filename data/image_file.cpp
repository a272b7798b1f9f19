#include <libexif/exif-data.h>
#include <png.h>
#include <stb_image.h>
#include <stb_image_write.h>
#include <climits>
#include <memory>
#include "data/image.h"
#include "data/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

const uint8_t* as_bytes(const std::string& file) {
  return reinterpret_cast<const uint8_t*>(file.data());
}

Image decode(const std::string& file, const Path& path) {
  if (file.empty() || file.size() > INT_MAX)
    fail("cannot read {}: the file is {}", path.string(), file.empty() ? "empty" : "over 2 GiB");
  int width = 0;
  int height = 0;
  int channels = 0;
  // Asked for four, stb_image also applies a PNG's one transparent colour.
  const std::unique_ptr<uint8_t, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(as_bytes(file), static_cast<int>(file.size()), &width, &height,
                            &channels, 4),
      stbi_image_free);
  if (!rgba)
    fail("cannot read {}: {} (JPEG, PNG, BMP, GIF, TGA and PNM are supported)", path.string(),
         stbi_failure_reason());

  const int64_t pixels = int64_t{width} * height;
  bool has_alpha = channels % 2 == 0;
  for (int64_t pixel = 0; pixel < pixels && !has_alpha; ++pixel)
    has_alpha = rgba.get()[4 * pixel + 3] < 255;
  Image image(height, width, (channels < 3 ? 1 : 3) + (has_alpha ? 1 : 0));
  uint8_t* to = image.pixels.data();
  for (const uint8_t* from = rgba.get(); from != rgba.get() + 4 * pixels; from += 4) {
    for (int c = 0; c < (channels < 3 ? 1 : 3); ++c) *to++ = from[c];
    if (has_alpha) *to++ = from[3];
  }
  return image;
}

/// From 1, which is upright, to 8.
int exif_orientation(const std::string& file) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(as_bytes(file), file.size()), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

bool is_png(const Path& path) { return lowercase(path.extension()) == ".png"; }

std::string encode_jpeg(const Image& image, int quality) {
  if (image.has_alpha()) return encode_jpeg(over_white(image), quality);
  std::string file;
  const auto append = [](void* text, void* bytes, int count) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
  };
  stbi_write_jpg_to_func(append, &file, static_cast<int>(image.width),
                         static_cast<int>(image.height), static_cast<int>(image.channels),
                         image.pixels.data(), quality);
  return file;
}

/// With libpng, because stb would make two more copies of a large image.
void save_png(const Path& path, const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = (image.colours() == 3 ? PNG_FORMAT_FLAG_COLOR : 0) |
                          (image.has_alpha() ? PNG_FORMAT_FLAG_ALPHA : 0)};
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(png);
  const auto file = std::make_unique_for_overwrite<char[]>(bytes);
  if (png_image_write_to_memory(&png, file.get(), &bytes, 0, image.pixels.data(), 0, nullptr) == 0)
    fail("cannot encode {}: {}", path.string(), png.message);
  write_file(path, {{file.get(), bytes}});
}

}  // namespace

Image load_with_own_channels(const Path& path) {
  const std::string file = read_file(path);
  Image stored = decode(file, path);
  return oriented(std::move(stored), exif_orientation(file));
}

bool can_save_as(const Path& path) {
  const std::string extension = lowercase(path.extension());
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

void check_can_save(const Path& path, int64_t height, int64_t width, int64_t channels) {
  if (!can_save_as(path)) fail("cannot write {}: its name must end in .png or .jpg", path.string());
  const int64_t longest = is_png(path) ? 1'000'000 : 65'500;
  if (std::max(height, width) > longest || height * width * channels > INT_MAX) {
    fail("cannot write {}: {}x{} is over the limit of {} pixels a side, or of 2 GiB in all",
         path.string(), width, height, longest);
  }
}

void save_image(const Path& path, const Image& image) {
  constexpr int kJpegQuality = 95;
  check_can_save(path, image.height, image.width, image.channels);
  if (is_png(path)) return save_png(path, image);
  write_file(path, {encode_jpeg(image, kJpegQuality)});
}

Image through_jpeg(const Image& image, int quality) {
  return decode(encode_jpeg(image, quality), "a JPEG in memory");
}

}  // namespace fovea
