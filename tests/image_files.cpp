#include "tests/image_files.h"

#include <zlib.h>

namespace fovea::test {

using namespace std::string_literals;

std::string big_endian(uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::string exif_block(int orientation) {
  return "MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1"s + big_endian(orientation << 16) + big_endian(0);
}

std::string png_chunk(const std::string& name, const std::string& data) {
  const std::string body = name + data;
  return big_endian(data.size()) + body +
         big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

std::string grey_png(uint32_t height, uint32_t width, char bits, const std::string& rows,
                     const std::string& more_chunks) {
  Bytes packed(compressBound(rows.size()));
  uLongf size = packed.size();
  compress(packed.data(), &size, reinterpret_cast<const Bytef*>(rows.data()), rows.size());
  return "\x89PNG\r\n\x1A\n" +
         png_chunk("IHDR", big_endian(width) + big_endian(height) + bits + big_endian(0)) +
         more_chunks + png_chunk("IDAT", {packed.data(), packed.data() + size}) +
         png_chunk("IEND", "");
}

std::string big_endian_shorts(const std::vector<int>& numbers) {
  std::string bytes;
  for (const int number : numbers) bytes += big_endian(number).substr(2);
  return bytes;
}

std::string run_length_bmp(uint32_t bits, const std::string& runs) {
  std::string file = "BM";
  for (const uint32_t field :
       std::vector<uint32_t>{0, 0, 66, 40, 4, 2, bits << 16 | 1, bits == 8 ? 1U : 2U, 0, 0, 0, 3, 0,
                             0, 0x0A0A0A, 0x141414})
    std::ranges::reverse_copy(big_endian(field), std::back_inserter(file));
  return file + runs;
}

std::string jpeg_of(const Image& image, J_COLOR_SPACE given, J_COLOR_SPACE stored,
                    const std::function<void(jpeg_compress_struct&)>& adjust) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  uint8_t* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &buffer, &size);
  jpeg.image_width = image.width;
  jpeg.image_height = image.height;
  jpeg.input_components = static_cast<int>(image.channels);
  jpeg.in_color_space = given;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, stored);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (adjust) adjust(jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (int64_t row = 0; row < image.height; ++row) {
    auto* pixels = const_cast<uint8_t*>(image.at(row, 0));
    jpeg_write_scanlines(&jpeg, &pixels, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(buffer, buffer + size);
  std::free(buffer);
  return file;
}

Image flat_image(int64_t side, const Bytes& colour) {
  Image image(side, side, std::ssize(colour));
  for (size_t i = 0; i < image.pixels.size(); ++i) image.pixels[i] = colour[i % colour.size()];
  return image;
}

std::string tiff_of(const std::vector<TiffPage>& pages) {
  constexpr int kText = 2;
  constexpr int kShorts = 3;
  constexpr int kLongs = 4;
  std::string file = "MM\0*"s + big_endian(0);
  for (size_t link = 4; const TiffPage& page : pages) {
    std::map<int, std::string> entries;
    const auto add = [&](int tag, int type, size_t count, std::string value) {
      if (value.size() > 4) file += std::exchange(value, big_endian(file.size()));
      value.resize(4);
      entries[tag] = big_endian_shorts({tag, type}) + big_endian(count) + value;
    };
    std::string offsets;
    std::string sizes;
    for (const std::string& block : page.blocks) {
      offsets += big_endian(file.size());
      sizes += big_endian(block.size());
      file += block;
    }
    const bool is_tiled = page.tags.contains(TileWidth);
    add(is_tiled ? 324 : 273, kLongs, page.blocks.size(), offsets);
    add(is_tiled ? 325 : 279, kLongs, page.blocks.size(), sizes);
    if (!page.description.empty())
      add(270, kText, page.description.size() + 1, page.description + '\0');
    if (!page.no_data.empty()) add(42113, kText, page.no_data.size() + 1, page.no_data + '\0');
    for (const auto& [tag, values] : page.tags)
      add(tag, kShorts, values.size(), big_endian_shorts(values));

    file.replace(link, 4, big_endian(file.size()));
    file += big_endian(entries.size()).substr(2);
    for (const auto& [tag, entry] : entries) file += entry;
    link = file.size();
    file += big_endian(0);
  }
  return file;
}

bool is_near(const uint8_t* pixel, const Bytes& colour, int tolerance) {
  return std::equal(colour.begin(), colour.end(), pixel,
                    [=](int a, int b) { return std::abs(a - b) <= tolerance; });
}

Floats values_of(const Image& image) {
  return with_value_type(image.depth, [&]<class T>(T) {
    return Floats(image.values<T>().begin(), image.values<T>().end());
  });
}

}  // namespace fovea::test
