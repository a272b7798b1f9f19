// Run-length encoded BMP, which stb_image refuses. It reads the other kinds.
#include "data/images/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

// Where the headers keep their fields.
constexpr size_t kPixelsOffsetAt = 10;
constexpr size_t kInfoAt = 14;  // It starts with its own size.
constexpr size_t kWidthAt = 18;
constexpr size_t kHeightAt = 22;
constexpr size_t kCompressionAt = 30;
constexpr uint32_t kLeastInfoBytes = 40;
constexpr uint32_t kRle8 = 1;
constexpr uint32_t kRle4 = 2;

uint8_t byte_at(const File& file, size_t at) {
  if (at >= file.bytes.size()) fail("it is cut short");
  return file.data()[at];
}

uint32_t number_at(const File& file, size_t at) {
  uint32_t number = 0;
  for (size_t i = 0; i < 4; ++i) number |= uint32_t{byte_at(file, at + i)} << 8 * i;
  return number;
}

/// Each pixel's place in the palette. Rows run upwards, and a pixel that is skipped stays 0.
void expand_runs(const File& file, bool has_nibbles, Image& indices) {
  size_t at = number_at(file, kPixelsOffsetAt);
  int64_t row = indices.height - 1;
  int64_t column = 0;
  const auto put = [&](uint8_t byte, int position) {
    const int nibble = position % 2 == 0 ? byte >> 4 : byte & 15;
    if (column < indices.width) *indices.at(row, column++) = has_nibbles ? nibble : byte;
  };
  while (row >= 0) {
    const uint8_t count = byte_at(file, at++);
    const uint8_t code = byte_at(file, at++);
    if (count > 0) {  // A run.
      for (int i = 0; i < count; ++i) put(code, i);
    } else if (code == 0) {  // The end of a row.
      row -= 1;
      column = 0;
    } else if (code == 1) {  // The end of the picture.
      return;
    } else if (code == 2) {  // A jump.
      column += byte_at(file, at++);
      row -= byte_at(file, at++);
    } else {  // So many pixels as they are, padded to an even number of bytes.
      const int per_byte = has_nibbles ? 2 : 1;
      for (int i = 0; i < code; ++i) put(byte_at(file, at + i / per_byte), i);
      at += ((code + per_byte - 1) / per_byte + 1) & ~1;
    }
  }
}

}  // namespace

Decoded decode_bmp(const File& file) {
  const bool may_be_compressed =
      file.bytes.size() > kCompressionAt + 4 && number_at(file, kInfoAt) >= kLeastInfoBytes;
  const uint32_t compression = may_be_compressed ? number_at(file, kCompressionAt) : 0;
  if (compression != kRle8 && compression != kRle4) return decode_with_stb(file);

  const auto height = static_cast<int32_t>(number_at(file, kHeightAt));
  const auto width = static_cast<int32_t>(number_at(file, kWidthAt));
  check_size(height, width);
  Image indices(height, width, 1);
  expand_runs(file, compression == kRle4, indices);

  const size_t palette = kInfoAt + number_at(file, kInfoAt);  // Blue, green, red and a spare byte.
  Image image(height, width, 3);
  for (size_t i = 0; i < image.pixels.size(); ++i)
    image.pixels[i] = byte_at(file, palette + size_t{4} * indices.pixels[i / 3] + 2 - i % 3);
  return {grey_if_colourless(std::move(image))};
}

}  // namespace fovea::codecs
