// stb_image decodes JPEG, but it knows nothing of colour profiles and cannot write grey.
#include <array>
#include <cstdio>

#include <jpeglib.h>  // After <cstdio>, which it needs.

#include "data/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

jpeg_error_mgr throwing_errors() {
  jpeg_error_mgr errors{};
  jpeg_std_error(&errors);
  errors.output_message = [](j_common_ptr) {};
  errors.error_exit = [](j_common_ptr jpeg) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    fail("{}", message.data());
  };
  return errors;
}

/// Takes a buffer that libjpeg allocated.
std::string take(uint8_t* buffer, size_t size) {
  const auto owner = owned(buffer, std::free);
  return {buffer, buffer + size};
}

std::string profile_in(const File& file) {
  constexpr int kProfileMarker = JPEG_APP0 + 2;
  jpeg_error_mgr errors = throwing_errors();
  jpeg_decompress_struct jpeg{.err = &errors};
  jpeg_create_decompress(&jpeg);
  const auto owner = owned(&jpeg, jpeg_destroy_decompress);
  jpeg_mem_src(&jpeg, file.data(), file.bytes.size());
  jpeg_save_markers(&jpeg, kProfileMarker, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  uint8_t* profile = nullptr;
  unsigned size = 0;
  jpeg_read_icc_profile(&jpeg, &profile, &size);
  return take(profile, size);
}

}  // namespace

Notes notes_of_jpeg(const File& file) { return {exif_orientation(file.bytes), profile_in(file)}; }

std::string encode_jpeg(const Image& image, int quality, std::string_view colour_profile) {
  jpeg_error_mgr errors = throwing_errors();
  jpeg_compress_struct jpeg{.err = &errors};
  jpeg_create_compress(&jpeg);
  const auto owner = owned(&jpeg, jpeg_destroy_compress);
  uint8_t* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &buffer, &size);

  jpeg.image_height = image.height;
  jpeg.image_width = image.width;
  jpeg.input_components = static_cast<int>(image.channels);
  jpeg.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, TRUE);
  // At a high quality, colour keeps its full resolution.
  if (quality > 90) jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;

  jpeg_start_compress(&jpeg, TRUE);
  if (!colour_profile.empty()) {
    jpeg_write_icc_profile(&jpeg, reinterpret_cast<const uint8_t*>(colour_profile.data()),
                           colour_profile.size());
  }
  for (int64_t row = 0; row < image.height; ++row) {
    auto* pixels = const_cast<uint8_t*>(image.at(row, 0));
    jpeg_write_scanlines(&jpeg, &pixels, 1);
  }
  jpeg_finish_compress(&jpeg);
  return take(buffer, size);
}

}  // namespace fovea::codecs
