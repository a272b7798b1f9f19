// From strips or tiles, with their channels together or in planes, to an image of numbers.
#include <cstring>

#include "data/images/codecs/tiff/file.h"
#include "tensor/error.h"
#include "tensor/support/half.h"

namespace fovea::codecs {
namespace {

template <class Stored>
Stored stored_at(const uint8_t* row, int64_t index) {
  Stored value{};
  std::memcpy(&value, row + index * sizeof(Stored), sizeof(Stored));
  return value;
}

template <class Stored>
void widen(const uint8_t* row, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(stored_at<Stored>(row, i));
}

struct SampleType {
  explicit SampleType(const Tiff& tiff)
      : bits(tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        format(tiff.field<uint16_t>(TIFFTAG_SAMPLEFORMAT)) {
    if (format == SAMPLEFORMAT_VOID) format = SAMPLEFORMAT_UINT;
    const bool is_usual = bits == 16 || bits == 32 || bits == 64;
    const bool is_known = (format == SAMPLEFORMAT_UINT && (is_usual || (bits >= 1 && bits < 16))) ||
                          (format == SAMPLEFORMAT_INT && (is_usual || bits == 8)) ||
                          (format == SAMPLEFORMAT_IEEEFP && is_usual);
    if (!is_known)
      fail("it is a TIFF whose samples have {} bits in format {}, which is not supported", bits,
           format);
  }

  Depth depth() const {
    if (format == SAMPLEFORMAT_IEEEFP || bits > 16) return Depth::F32;
    if (format == SAMPLEFORMAT_INT) return Depth::I16;
    return bits > 8 ? Depth::U16 : Depth::U8;
  }

  /// libtiff has already put whole bytes in this machine's order.
  void unpack(const uint8_t* row, std::span<float> values) const {
    const bool is_signed = format == SAMPLEFORMAT_INT;
    if (format == SAMPLEFORMAT_IEEEFP) return unpack_floats(row, values);
    if (bits == 8) return is_signed ? widen<int8_t>(row, values) : widen<uint8_t>(row, values);
    if (bits == 16) return is_signed ? widen<int16_t>(row, values) : widen<uint16_t>(row, values);
    if (bits == 32) return is_signed ? widen<int32_t>(row, values) : widen<uint32_t>(row, values);
    if (bits == 64) return is_signed ? widen<int64_t>(row, values) : widen<uint64_t>(row, values);
    unpack_bits(row, values);
  }

  void unpack_floats(const uint8_t* row, std::span<float> values) const {
    if (bits > 16) return bits == 32 ? widen<float>(row, values) : widen<double>(row, values);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      values[i] = from_fp16(stored_at<uint16_t>(row, i));
  }

  /// Other sizes are packed end to end, with the highest bit first.
  void unpack_bits(const uint8_t* row, std::span<float> values) const {
    uint32_t waiting = 0;
    int waiting_bits = 0;
    for (float& value : values) {
      for (; waiting_bits < bits; waiting_bits += 8) waiting = waiting << 8 | *row++;
      waiting_bits -= bits;
      value = static_cast<float>(waiting >> waiting_bits & ((1U << bits) - 1));
    }
  }

  int bits;
  int format;
};

/// Decodes tiles, or strips, which are tiles as wide as the image.
class Blocks {
 public:
  Blocks(const Tiff& tiff, int64_t samples_in_a_pixel)
      : tiff_(tiff),
        is_tiled_(TIFFIsTiled(tiff.get()) != 0),
        height_(is_tiled_
                    ? tiff.field<uint32_t>(TIFFTAG_TILELENGTH)
                    : std::min<int64_t>(tiff.field<uint32_t>(TIFFTAG_ROWSPERSTRIP), tiff.height())),
        width_(is_tiled_ ? tiff.field<uint32_t>(TIFFTAG_TILEWIDTH) : tiff.width()),
        row_bytes_((width_ * samples_in_a_pixel * tiff.field<uint16_t>(TIFFTAG_BITSPERSAMPLE) + 7) /
                   8) {
    check_size(height_, width_, row_bytes_ / std::max<int64_t>(width_, 1));
    bytes_.resize(height_ * row_bytes_);
  }

  /// Returns the part of the image that the block at this corner covers.
  Box decode(int64_t top, int64_t left, int64_t plane) {
    TIFF* file = tiff_.get();
    const tmsize_t room = std::ssize(bytes_);
    const tmsize_t got =
        is_tiled_
            ? TIFFReadEncodedTile(file, TIFFComputeTile(file, left, top, 0, plane), bytes_.data(),
                                  room)
            : TIFFReadEncodedStrip(file, TIFFComputeStrip(file, top, plane), bytes_.data(), room);
    const Box box{top, left, std::min(height_, tiff_.height() - top),
                  std::min(width_, tiff_.width() - left)};
    tiff_.check(got >= box.height * row_bytes_);
    return box;
  }

  const uint8_t* row(int64_t index) const { return &bytes_[index * row_bytes_]; }
  int64_t height() const { return height_; }
  int64_t width() const { return width_; }

 private:
  const Tiff& tiff_;
  bool is_tiled_;
  int64_t height_;
  int64_t width_;
  int64_t row_bytes_;
  std::vector<uint8_t> bytes_;
};

/// `step` is 1 where a block has all the channels, and their number where it has one plane.
void paste(const Blocks& blocks, const Box& box, const SampleType& type, int64_t plane,
           int64_t step, Image& image) {
  std::vector<float> values(box.width * image.channels / step);
  for (int64_t row = 0; row < box.height; ++row) {
    type.unpack(blocks.row(row), values);
    with_value_type(image.depth, [&]<class T>(T) {
      T* to = image.at<T>(box.top + row, box.left) + plane;
      for (size_t i = 0; i < values.size(); ++i) to[i * step] = nearest<T>(values[i]);
    });
  }
}

}  // namespace

Image read_samples(const Tiff& tiff) {
  const SampleType type(tiff);
  const int64_t channels = tiff.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  if (channels > kMostChannels)
    fail("its {} channels are over the limit of {}", channels, kMostChannels);
  if (tiff.field<uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) fail("it is a volume, not a picture");
  check_size(tiff.height(), tiff.width(), channels * size_of(type.depth()));
  Image image(tiff.height(), tiff.width(), channels, type.depth(), Channels::Bands);

  const int64_t planes =
      tiff.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? channels : 1;
  Blocks blocks(tiff, channels / planes);
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t top = 0; top < image.height; top += blocks.height()) {
      for (int64_t left = 0; left < image.width; left += blocks.width())
        paste(blocks, blocks.decode(top, left, plane), type, plane, planes, image);
    }
  }
  if (type.format == SAMPLEFORMAT_UINT && type.bits < 16 && type.bits != 8)
    image.stated_white = static_cast<float>((1 << type.bits) - 1);
  return image;
}

}  // namespace fovea::codecs
