#include <climits>

#include "data/images/codecs/codecs.h"
#include "data/images/colour.h"
#include "data/images/depth.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using namespace codecs;
using namespace std::string_view_literals;

struct Format {
  bool has_signature(std::string_view bytes) const {
    return bytes.substr(std::min(offset, bytes.size())).starts_with(signature);
  }

  size_t offset;
  std::string_view signature;
  Decoded (*decode)(const File&);
};

constexpr Format kFormats[] = {
    {0, "\xFF\xD8", decode_jpeg}, {0, "\x89PNG", decode_png},  {8, "WEBP", decode_webp},
    {4, "ftyp", decode_heif},     {0, "II*\0"sv, decode_tiff}, {0, "MM\0*"sv, decode_tiff},
    {0, "II+\0"sv, decode_tiff},  // BigTIFF.
    {0, "MM\0+"sv, decode_tiff},  {0, "BM", decode_bmp},       {0, "P2", decode_pnm},
    {0, "P3", decode_pnm},        {0, "P5", decode_pnm},       {0, "P6", decode_pnm},
    {0, "", decode_with_stb},
};

Decoded decode_naming_errors(const std::string& source, const File& file) {
  try {
    if (file.bytes.empty()) fail("the file is empty");
    const auto is_its_format = [&](const Format& format) {
      return format.has_signature(file.bytes);
    };
    return std::ranges::find_if(kFormats, is_its_format)->decode(file);
  } catch (const Error& error) {
    fail("cannot read {}: {}", source, error.what());
  }
}

StoredImage decode_as_stored(const std::string& source, const File& file) {
  Decoded decoded = decode_naming_errors(source, file);
  return {oriented(std::move(decoded.image), decoded.orientation), decoded.colour_profile};
}

enum class Encoding : uint8_t { Unknown, Png, Jpeg, Tiff };

Encoding encoding_of(const Path& path) {
  const std::string extension = lowercase(path.extension());
  if (extension == ".png") return Encoding::Png;
  if (extension == ".jpg" || extension == ".jpeg") return Encoding::Jpeg;
  return extension == ".tif" || extension == ".tiff" ? Encoding::Tiff : Encoding::Unknown;
}

std::string encode(const Image& image, Encoding encoding, const std::string& colour_profile) {
  constexpr int kJpegQuality = 95;
  const auto again = [&](const Image& changed) {
    return encode(changed, encoding, colour_profile);
  };
  const std::string_view profile = describes(colour_profile, image) ? colour_profile : ""sv;
  if (encoding == Encoding::Tiff) return encode_tiff(image, profile);
  if (image.kind != Channels::Colour) return again(channels_of(with_channels(image, 3), 0, 3));
  if (encoding == Encoding::Png) {
    // A PNG cannot say that its white is 4095, say, so the values are scaled to its own.
    if (fits_png(image) && opaque_alpha(image) == full_range(image.depth).high)
      return encode_png(image, profile);
    return again(rescaled(image, viewing_range(image), Depth::U16));
  }
  if (image.is_deep()) return again(rescaled(image, viewing_range(image), Depth::U8));
  return image.has_alpha() ? again(over_white(image)) : encode_jpeg(image, kJpegQuality, profile);
}

}  // namespace

StoredImage load_as_stored(const Path& path, int64_t least_side) {
  return decode_as_stored(path, {read_file(path), least_side});
}

Image load_indexed(const Path& path) {
  return decode_as_stored(path, {.bytes = read_file(path), .keeps_indices = true}).image;
}

Image load_kind(const Path& path) {
  return decode_naming_errors(path, {.bytes = read_file(path), .needs_pixels = false})
      .image.blank(0, 0);
}

Image load_in_srgb(const Path& path, int64_t least_side) {
  StoredImage stored = load_as_stored(path, least_side);
  return in_srgb(std::move(stored.image), stored.colour_profile);
}

Image load_image(const Path& path) { return as_seen(load_in_srgb(path)); }

Image decode_in_srgb(std::string bytes, int64_t least_side) {
  StoredImage stored = decode_as_stored("the image in memory", {std::move(bytes), least_side});
  return in_srgb(std::move(stored.image), stored.colour_profile);
}

Image decode_image(std::string bytes) { return as_seen(decode_in_srgb(std::move(bytes))); }

bool can_save_as(const Path& path) { return encoding_of(path) != Encoding::Unknown; }

bool fits_png(const Image& image) {
  return image.kind == Channels::Colour && (image.depth == Depth::U8 || image.depth == Depth::U16);
}

void check_can_save(const Path& path, int64_t height, int64_t width, const Image& kind) {
  const Encoding encoding = encoding_of(path);
  if (encoding == Encoding::Unknown)
    fail("cannot write {}: its name must end in .png, .jpg or .tif", path.string());
  if (encoding != Encoding::Tiff && kind.colours() > 3)
    fail("cannot write {}: only a .tif file holds {} channels", path.string(), kind.channels);
  const int64_t longest = encoding == Encoding::Jpeg ? 65'500 : 1'000'000;
  if (std::max(height, width) > longest || height * width * kind.pixel_bytes() > INT_MAX) {
    fail("cannot write {}: {}x{} is over the limit of {} pixels a side, or of 2 GiB in all",
         path.string(), width, height, longest);
  }
}

void save_image(const Path& path, const Image& image, const std::string& colour_profile) {
  check_can_save(path, image.height, image.width, image);
  write_file(path, {encode(image, encoding_of(path), colour_profile)});
}

Image through_jpeg(const Image& image, int quality) {
  return decode_jpeg({encode_jpeg(image, quality, "")}).image;
}

}  // namespace fovea
