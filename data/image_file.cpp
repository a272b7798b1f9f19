#include <climits>

#include "data/codecs/codecs.h"
#include "data/text.h"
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
  Image (*decode)(const File&);
  Notes (*notes)(const File&) = [](const File&) { return Notes(); };
  bool hides_grey = false;  ///< Whether its decoder gives RGB for a grey file too.
};

constexpr Format kFormats[] = {
    {0, "\xFF\xD8", decode_with_stb, notes_of_jpeg},
    {0, "\x89PNG", decode_with_stb, notes_of_png},
    {8, "WEBP", decode_webp, notes_of_webp},
    {4, "ftyp", decode_heif, notes_of_heif, /*hides_grey=*/true},
    {0, "II*\0"sv, decode_tiff, notes_of_tiff},
    {0, "MM\0*"sv, decode_tiff, notes_of_tiff},
    {0, "II+\0"sv, decode_tiff, notes_of_tiff},  // BigTIFF.
    {0, "MM\0+"sv, decode_tiff, notes_of_tiff},
    {0, "P2", decode_pnm},
    {0, "P3", decode_pnm},
    {0, "P5", decode_pnm},
    {0, "P6", decode_pnm},
    {.decode = decode_with_stb, .hides_grey = true},
};

/// Returns action(file, its format), and puts the path into any error.
template <class Action>
auto with_file(const Path& path, const Action& action) {
  const File file{path, read_file(path)};
  try {
    if (file.bytes.empty()) fail("the file is empty");
    return action(file, *std::ranges::find_if(kFormats, [&](const Format& format) {
                    return format.has_signature(file.bytes);
                  }));
  } catch (const Error& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  }
}

bool is_png(const Path& path) { return lowercase(path.extension()) == ".png"; }

/// A profile's header names the kind of pixels that it describes.
bool describes(std::string_view profile, const Image& image) {
  return profile.size() > 20 && profile.substr(16, 4) == (image.colours() == 1 ? "GRAY" : "RGB ");
}

bool is_grey_in_rgb(const Image& image) {
  for (int64_t i = 0; i < image.height * image.width && image.channels == 3; ++i) {
    const uint8_t* pixel = image.at(0, i);
    if (pixel[0] != pixel[1] || pixel[0] != pixel[2]) return false;
  }
  return image.channels == 3;
}

}  // namespace

Image load_with_own_channels(const Path& path) {
  return with_file(path, [](const File& file, const Format& format) {
    const Notes notes = format.notes(file);
    Image image = format.decode(file);
    if (format.hides_grey && !describes(notes.colour_profile, image) && is_grey_in_rgb(image))
      image = with_channels(std::move(image), 1);
    return oriented(std::move(image), notes.orientation);
  });
}

std::string load_colour_profile(const Path& path) {
  return with_file(path, [](const File& file, const Format& format) {
    return format.notes(file).colour_profile;
  });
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

void save_image(const Path& path, const Image& image, const std::string& colour_profile) {
  constexpr int kJpegQuality = 95;
  check_can_save(path, image.height, image.width, image.channels);
  const std::string_view profile = describes(colour_profile, image) ? colour_profile : ""sv;
  if (is_png(path)) return write_file(path, {encode_png(image, profile)});
  if (image.has_alpha()) return save_image(path, over_white(image), colour_profile);
  write_file(path, {encode_jpeg(image, kJpegQuality, profile)});
}

Image through_jpeg(const Image& image, int quality) {
  return decode_with_stb({.bytes = encode_jpeg(image, quality, "")});
}

}  // namespace fovea
