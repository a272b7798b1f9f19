#include "data/images/codecs/tiff/file.h"

namespace fovea::codecs {
namespace {

int sample_format_of(Depth depth) {
  if (depth == Depth::F32) return SAMPLEFORMAT_IEEEFP;
  return depth == Depth::I16 ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
}

void describe_channels(TIFF* file, const Image& image) {
  const bool is_rgb = image.kind != Channels::Bands && image.colours() >= 3;
  const std::vector<uint16_t> extras(
      image.channels - (is_rgb ? 3 : 1),
      image.has_alpha() ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED);
  TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(image.channels));
  TIFFSetField(file, TIFFTAG_PHOTOMETRIC, is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  TIFFSetField(file, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  if (!extras.empty())
    TIFFSetField(file, TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
}

}  // namespace

std::string encode_tiff(const Image& image, std::string_view colour_profile) {
  Tiff tiff("", "w");
  TIFF* file = tiff.get();
  TIFFSetField(file, TIFFTAG_IMAGELENGTH, static_cast<uint32_t>(image.height));
  TIFFSetField(file, TIFFTAG_IMAGEWIDTH, static_cast<uint32_t>(image.width));
  TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(image.depth)));
  TIFFSetField(file, TIFFTAG_SAMPLEFORMAT, sample_format_of(image.depth));
  describe_channels(file, image);
  TIFFSetField(file, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
  TIFFSetField(file, TIFFTAG_ROWSPERSTRIP, 64);
  if (!colour_profile.empty())
    TIFFSetField(file, TIFFTAG_ICCPROFILE, static_cast<uint32_t>(colour_profile.size()),
                 colour_profile.data());
  for (int64_t row = 0; row < image.height; ++row)
    tiff.check(TIFFWriteScanline(file, const_cast<uint8_t*>(image.at(row, 0)), row, 0) == 1);
  return tiff.take_written();
}

}  // namespace fovea::codecs
