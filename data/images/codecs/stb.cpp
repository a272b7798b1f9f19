#include <stb_image.h>

#include "data/images/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

/// Feeds stb_image, and notices when it wants more than there is. For some formats it would make
/// up the rest, or leave it unwritten.
struct Source {
  static int read(void* source, char* to, int wanted) {
    constexpr int kReadAhead = 128;  // It may ask for this much without needing it all.
    Source& self = *static_cast<Source*>(source);
    const auto got = static_cast<int>(self.rest.copy(to, wanted));
    self.rest.remove_prefix(got);
    self.ran_out |= got < wanted && (got == 0 || wanted != kReadAhead);
    return got;
  }
  static void skip(void* source, int count) {
    std::string_view& rest = static_cast<Source*>(source)->rest;
    rest.remove_prefix(std::min<size_t>(count, rest.size()));
  }
  static int is_at_end(void* source) { return static_cast<Source*>(source)->rest.empty() ? 1 : 0; }

  std::string_view rest;
  bool ran_out = false;
};

[[noreturn]] void fail_because(std::string_view reason) {
  if (reason == "outofmem") throw std::bad_alloc();
  if (reason != "unknown image type") fail("it is cut short, damaged or unusual ({})", reason);
  fail("it is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP, GIF, TGA, PGM or PPM image");
}

}  // namespace

Decoded decode_with_stb(const File& file) {
  const auto size = static_cast<int>(file.bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  // A BMP whose rows run downwards states a negative height.
  if (stbi_info_from_memory(file.data(), size, &width, &height, &channels) != 0)
    check_size(std::abs(int64_t{height}), width);

  Source source{file.bytes};
  const stbi_io_callbacks callbacks{Source::read, Source::skip, Source::is_at_end};
  const auto pixels =
      owned(stbi_load_from_callbacks(&callbacks, &source, &width, &height, &channels, 0),
            stbi_image_free);
  if (!pixels) fail_because(stbi_failure_reason());
  if (source.ran_out) fail("it is cut short");
  Image image(height, width, channels);
  copy_rows(pixels.get(), width * image.pixel_bytes(), image);
  return {grey_if_colourless(std::move(image))};
}

}  // namespace fovea::codecs
