// Image files built byte by byte, so that a test does not depend on Fovea's own encoders.
#pragma once

#include <cstdio>

#include <jpeglib.h>  // After <cstdio>, which it needs.

#include <map>

#include "tests/support.h"

namespace fovea::test {

using Bytes = std::vector<uint8_t>;

std::string big_endian(uint32_t number);
/// Each in 16 bits.
std::string big_endian_shorts(const std::vector<int>& numbers);
std::string exif_block(int orientation);

std::string png_chunk(const std::string& name, const std::string& data);
/// Each row starts with its filter, 0.
std::string grey_png(uint32_t height, uint32_t width, char bits, const std::string& rows,
                     const std::string& more_chunks = "");

/// Of 4x2 pixels, with the greys 0, 10 and 20 as its palette.
std::string run_length_bmp(uint32_t bits, const std::string& runs);

/// At the highest quality. `adjust` may change the encoder's settings.
std::string jpeg_of(const Image& image, J_COLOR_SPACE given, J_COLOR_SPACE stored,
                    const std::function<void(jpeg_compress_struct&)>& adjust = nullptr);
Image flat_image(int64_t side, const Bytes& colour);

enum TiffTag : uint16_t {
  Kind = 254,
  Width = 256,
  Height = 257,
  Bits = 258,
  Photometric = 262,
  Orientation = 274,
  SamplesPerPixel = 277,
  PlanarConfiguration = 284,
  TileWidth = 322,
  TileHeight = 323,
  ExtraSamples = 338,
  SampleFormat = 339
};

struct TiffPage {
  std::map<int, std::vector<int>> tags;
  std::vector<std::string> blocks;  ///< Its strips, or its tiles if it has a TileWidth.
  std::string description = {};
  std::string no_data = {};  ///< GDAL's tag.
};

/// Uncompressed and big-endian.
std::string tiff_of(const std::vector<TiffPage>& pages);

bool is_near(const uint8_t* pixel, const Bytes& colour, int tolerance = 2);

/// All of an image's values, whatever its depth.
Floats values_of(const Image& image);

struct ImageFileFixture {
  Path save(const std::string& bytes) const {
    write_file(folder / "a.JPEG", {bytes});  // Its name does not matter.
    return folder / "a.JPEG";
  }
  Image load(const std::string& bytes) const { return load_with_own_channels(save(bytes)); }
  Image view(const std::string& bytes) const { return load_image(save(bytes)); }

  TempFolder folder;
};

}  // namespace fovea::test
