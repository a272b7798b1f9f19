// JPEG, through libjpeg-turbo.
#include <array>
#include <cstdio>
#include <set>

#include <jpeglib.h>  // After <cstdio>, which it needs.

#include <jerror.h>  // After <jpeglib.h>.

#include "data/images/codecs/codecs.h"
#include "data/images/colour.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr int kProfileMarker = JPEG_APP0 + 2;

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

[[noreturn]] void fail_damaged() { fail("it is a JPEG that is cut short or damaged"); }

/// Where pixels are lost, libjpeg only warns, and makes them up. Its other warnings, as of spare
/// bytes between segments or a missing end marker, leave the picture whole.
void fail_if_pixels_are_lost(j_common_ptr jpeg, int /*level*/) {
  const int code = jpeg->err->msg_code;
  const bool is_arithmetic = reinterpret_cast<j_decompress_ptr>(jpeg)->arith_code != 0;
  if (code == JWRN_HIT_MARKER || code == JWRN_MUST_RESYNC || code == JWRN_HUFF_BAD_CODE ||
      code == JWRN_BOGUS_PROGRESSION || (code == JWRN_JPEG_EOF && is_arithmetic))
    fail_damaged();
}

/// A file that is cut between two scans draws no warning at all.
void check_has_every_scan(const jpeg_decompress_struct& jpeg) {
  for (int c = 0; c < jpeg.num_components; ++c) {
    if (jpeg.comp_info[c].quant_table == nullptr) fail_damaged();
    const auto is_incomplete = [](int missing_bits) { return missing_bits != 0; };
    if (jpeg.coef_bits != nullptr && std::ranges::any_of(jpeg.coef_bits[c], is_incomplete))
      fail_damaged();
  }
}

/// Damage within a scan can make the decoder finish early, with a wrecked picture and no warning.
/// What is left over then is coded data, whose bytes are as varied as random ones. Padding is not.
void check_scan_is_used_up(jpeg_decompress_struct& jpeg) {
  constexpr size_t kMostDifferentSpareBytes = 40;
  if (jpeg.unread_marker != 0 || jpeg_input_complete(&jpeg) != 0) return;
  const std::span rest(jpeg.src->next_input_byte, jpeg.src->bytes_in_buffer);
  const auto is_marker = [](uint8_t first, uint8_t second) { return first == 0xFF && second != 0; };
  const std::set<uint8_t> spare(rest.begin(), std::ranges::adjacent_find(rest, is_marker));
  if (spare.size() > kMostDifferentSpareBytes) fail_damaged();
}

/// A block of 8x8 can be decoded straight to 4x4, 2x2 or one pixel.
unsigned shrinking_for(const jpeg_decompress_struct& jpeg, int64_t least_side) {
  const int64_t shorter = std::min(jpeg.image_height, jpeg.image_width);
  unsigned factor = 1;
  while (least_side > 0 && factor < 8 && shorter / 2 / factor >= least_side) factor *= 2;
  return factor;
}

void read_segments(jpeg_decompress_struct& jpeg, Decoded& decoded) {
  uint8_t* profile = nullptr;
  unsigned size = 0;
  jpeg_read_icc_profile(&jpeg, &profile, &size);
  decoded.colour_profile = take(profile, size);
  for (const auto* segment = jpeg.marker_list; segment != nullptr; segment = segment->next) {
    const std::string_view bytes(reinterpret_cast<const char*>(segment->data),
                                 segment->data_length);
    if (segment->marker == kExifMarker && bytes.starts_with("Exif"))
      return read_exif(bytes, decoded);
  }
}

Image read_pixels(jpeg_decompress_struct& jpeg) {
  Image image(jpeg.output_height, jpeg.output_width, jpeg.output_components);
  for (int64_t row = 0; row < image.height; ++row) {
    uint8_t* pixels = image.at(row, 0);
    jpeg_read_scanlines(&jpeg, &pixels, 1);
  }
  return image;
}

Decoded decompress(const File& file, bool must_be_whole) {
  jpeg_error_mgr errors = throwing_errors();
  if (must_be_whole) errors.emit_message = fail_if_pixels_are_lost;
  jpeg_decompress_struct jpeg{.err = &errors};
  jpeg_create_decompress(&jpeg);
  const auto owner = owned(&jpeg, jpeg_destroy_decompress);
  jpeg_mem_src(&jpeg, file.data(), file.bytes.size());
  for (const int marker : {kExifMarker, kProfileMarker}) jpeg_save_markers(&jpeg, marker, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  check_size(jpeg.image_height, jpeg.image_width);
  if (jpeg.out_color_space == JCS_UNKNOWN) fail("it is a JPEG of {} channels", jpeg.num_components);
  if (!file.needs_pixels) return {Image(0, 0, std::min(jpeg.num_components, 3))};

  Decoded decoded;
  read_segments(jpeg, decoded);
  jpeg.scale_denom = shrinking_for(jpeg, file.least_side);
  jpeg_start_decompress(&jpeg);
  if (must_be_whole) check_has_every_scan(jpeg);
  decoded.image = read_pixels(jpeg);
  if (must_be_whole) check_scan_is_used_up(jpeg);
  if (jpeg.out_color_space != JCS_CMYK) return decoded;

  for (uint8_t& ink : decoded.image.pixels) ink = 255 - ink;  // Adobe stores them inverted.
  return {srgb_from_cmyk(decoded.image, decoded.colour_profile), decoded.orientation};
}

}  // namespace

Decoded decode_jpeg(const File& file) { return decompress(file, /*must_be_whole=*/true); }

Decoded decode_jpeg_despite_damage(const File& file) {
  return decompress(file, /*must_be_whole=*/false);
}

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
