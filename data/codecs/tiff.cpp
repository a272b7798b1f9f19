#include <tiffio.h>

#include <array>

#include "data/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

/// A file's first page.
class Tiff {
 public:
  explicit Tiff(const Path& path) {
    const auto options = owned(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, &warning_);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * kMostPixels);
    tiff_.reset(TIFFOpenExt(path.c_str(), "rm", options.get()));
    check(tiff_ != nullptr);
  }

  TIFF* get() const { return tiff_.get(); }

  template <class Value>
  Value field(uint32_t tag) const {
    Value value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  template <class Count, class Value>
  std::vector<Value> list(uint32_t tag) const {
    Count count = 0;
    Value* values = nullptr;
    TIFFGetField(get(), tag, &count, &values);
    return {values, values + count};
  }

  void check(bool succeeded) const {
    if (!succeeded) fail("libtiff cannot decode it: {}", error_.data());
  }

 private:
  using Message = std::array<char, 256>;

  static int keep_message(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format,
                          va_list values) {
    std::vsnprintf(static_cast<Message*>(message)->data(), sizeof(Message), format, values);
    return 1;  // So that libtiff does not print it.
  }

  Message error_{};
  Message warning_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

/// Returns whether the stored colours are premultiplied by alpha. If they are not, libtiff would
/// multiply some kinds of image and not others, so it is told that they are.
bool keep_stored_colours(const Tiff& tiff) {
  std::vector<uint16_t> extras = tiff.list<uint16_t, uint16_t>(TIFFTAG_EXTRASAMPLES);
  if (extras.empty()) return false;
  if (extras.front() != EXTRASAMPLE_UNASSALPHA) return extras.front() == EXTRASAMPLE_ASSOCALPHA;
  extras.front() = EXTRASAMPLE_ASSOCALPHA;
  TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  return false;
}

}  // namespace

Image decode_tiff(const File& file) {
  const Tiff tiff(file.path);
  if ((tiff.field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0)
    fail("it begins with a thumbnail, as a camera's raw file does: export it as a picture");
  const auto height = tiff.field<uint32_t>(TIFFTAG_IMAGELENGTH);
  const auto width = tiff.field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  check_size(height, width);
  const bool is_grey = tiff.field<uint16_t>(TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
  const auto pixel_bits =
      tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) * tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const auto tile_width = tiff.field<uint32_t>(TIFFTAG_TILEWIDTH);
  if (is_grey && pixel_bits > 8 && tile_width > 0 && width % tile_width != 0)
    fail(
        "libtiff misreads the last tiles of a grey image with alpha or 16 bits: save it in strips");
  const bool is_premultiplied = keep_stored_colours(tiff);
  // Asked for the file's own orientation, it moves nothing. It can mirror, but not turn.
  std::vector<uint32_t> pixels(size_t{height} * width);
  tiff.check(TIFFReadRGBAImageOriented(tiff.get(), width, height, pixels.data(),
                                       tiff.field<uint16_t>(TIFFTAG_ORIENTATION),
                                       /*stop at an error=*/1) != 0);
  return to_image({.pixels = reinterpret_cast<const uint8_t*>(pixels.data()),
                   .height = height,
                   .width = width,
                   .is_grey = is_grey,
                   .is_premultiplied = is_premultiplied});
}

Notes notes_of_tiff(const File& file) {
  const Tiff tiff(file.path);
  const std::vector<char> profile = tiff.list<uint32_t, char>(TIFFTAG_ICCPROFILE);
  return {tiff.field<uint16_t>(TIFFTAG_ORIENTATION), {profile.begin(), profile.end()}};
}

}  // namespace fovea::codecs
