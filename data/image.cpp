#include "data/image.h"

#include <libexif/exif-data.h>
#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "data/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

const uint8_t* as_bytes(const std::string& file) {
  return reinterpret_cast<const uint8_t*>(file.data());
}

Image over_white(const uint8_t* rgba, int64_t height, int64_t width) {
  Image image(height, width, 3);
  for (int64_t pixel = 0; pixel < height * width; ++pixel) {
    const int alpha = rgba[4 * pixel + 3];
    for (int c = 0; c < 3; ++c) {
      image.pixels[3 * pixel + c] = (rgba[4 * pixel + c] * alpha + 255 * (255 - alpha) + 127) / 255;
    }
  }
  return image;
}

Image decode(const std::string& file, const Path& path) {
  if (file.empty() || file.size() > INT_MAX) {
    fail("cannot read {}: the file is {}", path.string(), file.empty() ? "empty" : "over 2 GiB");
  }
  int width = 0;
  int height = 0;
  const std::unique_ptr<uint8_t, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(as_bytes(file), static_cast<int>(file.size()), &width, &height, nullptr,
                            4),
      stbi_image_free);
  if (!rgba) {
    fail("cannot read {}: {} (JPEG, PNG, BMP, GIF, TGA and PNM are supported)", path.string(),
         stbi_failure_reason());
  }
  return over_white(rgba.get(), height, width);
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

Image upright(Image stored, int orientation) {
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

}  // namespace

Image load_image(const Path& path) {
  const std::string file = read_file(path);
  Image stored = decode(file, path);
  return upright(std::move(stored), exif_orientation(file));
}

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

bool can_save_as(const Path& path) {
  const std::string extension = lowercase(path.extension());
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

void save_image(const Path& path, const Image& image) {
  if (!can_save_as(path)) fail("cannot write {}: its name must end in .png or .jpg", path.string());
  std::string file;
  const auto append = [](void* text, void* bytes, int count) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
  };
  const auto encode = [&](auto writer, int last_argument) {
    return writer(append, &file, static_cast<int>(image.width), static_cast<int>(image.height),
                  static_cast<int>(image.channels), image.pixels.data(), last_argument);
  };
  constexpr int kJpegQuality = 95;
  const bool is_png = lowercase(path.extension()) == ".png";
  if ((is_png ? encode(stbi_write_png_to_func, 0) : encode(stbi_write_jpg_to_func, kJpegQuality)) ==
      0) {
    fail("cannot encode {}", path.string());
  }
  write_file(path, {file});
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
