#include <libheif/heif.h>

#include "data/images/codecs/codecs.h"
#include "data/images/colour.h"
#include "data/images/depth.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

void check(const heif_error& result) {
  if (result.subcode == heif_suberror_Unsupported_codec ||
      result.code == heif_error_Plugin_loading_error) {
    fail(
        "libheif has no decoder for it: install libheif-plugin-libde265 for HEIC, or "
        "libheif-plugin-dav1d for AVIF");
  }
  if (result.code != heif_error_Ok) fail("libheif cannot decode it: {}", trimmed(result.message));
}

/// A file may also hold thumbnails and depth maps. The handle keeps its context alive.
auto main_picture(const File& file) {
  // A plugin that fails to load may not be the one that is needed, and decoding says if it was.
  [[maybe_unused]] static const heif_error plugins_loaded = heif_init(nullptr);
  const auto context = owned(heif_context_alloc(), heif_context_free);
  check(heif_context_read_from_memory_without_copy(context.get(), file.data(), file.bytes.size(),
                                                   nullptr));
  heif_image_handle* picture = nullptr;
  check(heif_context_get_primary_image_handle(context.get(), &picture));
  return owned(picture, heif_image_handle_release);
}

std::string icc_profile(const heif_image_handle* picture) {
  std::string profile(heif_image_handle_get_raw_color_profile_size(picture), '\0');
  if (!profile.empty()) check(heif_image_handle_get_raw_color_profile(picture, profile.data()));
  return profile;
}

/// The code points are in the container, or else in the compressed picture itself.
std::string nclx_profile(const heif_image_handle* picture, const heif_image* decoded,
                         bool is_grey) {
  heif_color_profile_nclx* nclx = nullptr;
  if (heif_image_handle_get_nclx_color_profile(picture, &nclx).code != heif_error_Ok &&
      heif_image_get_nclx_color_profile(decoded, &nclx).code != heif_error_Ok)
    return "";
  const auto owner = owned(nclx, heif_nclx_color_profile_free);
  return profile_from_code_points(nclx->color_primaries, nclx->transfer_characteristics, is_grey);
}

heif_chroma layout_for(bool is_deep, bool has_alpha) {
  if (!is_deep) return heif_chroma_interleaved_RGBA;
  return has_alpha ? heif_chroma_interleaved_RRGGBBAA_LE : heif_chroma_interleaved_RRGGBB_LE;
}

Image pixels_of(const heif_image* decoded, heif_chroma layout) {
  constexpr heif_channel kAll = heif_channel_interleaved;
  Image image(heif_image_get_height(decoded, kAll), heif_image_get_width(decoded, kAll),
              layout == heif_chroma_interleaved_RRGGBB_LE ? 3 : 4,
              layout == heif_chroma_interleaved_RGBA ? Depth::U8 : Depth::U16);
  int row_bytes = 0;
  const uint8_t* pixels = heif_image_get_plane_readonly(decoded, kAll, &row_bytes);
  copy_rows(pixels, row_bytes, image);
  if (!image.is_deep()) return image;
  // A photo of 10 or 12 bits is widened to 16, so that it can share a data set with others.
  image.stated_white =
      static_cast<float>((1 << heif_image_get_bits_per_pixel_range(decoded, kAll)) - 1);
  return rescaled(image, nominal_range(image), Depth::U16);
}

}  // namespace

// libheif applies the format's own turns and mirrors, which the EXIF block only repeats.
Decoded decode_heif(const File& file) {
  const auto owner = main_picture(file);
  const heif_image_handle* picture = owner.get();
  check_size(heif_image_handle_get_height(picture), heif_image_handle_get_width(picture), 8);
  const heif_chroma layout = layout_for(heif_image_handle_get_luma_bits_per_pixel(picture) > 8,
                                        heif_image_handle_has_alpha_channel(picture) != 0);
  heif_image* pixels = nullptr;
  check(heif_decode_image(picture, &pixels, heif_colorspace_RGB, layout, nullptr));
  const auto pixels_owner = owned(pixels, heif_image_release);

  Decoded decoded{.image = without_unused_alpha(pixels_of(pixels, layout)),
                  .colour_profile = icc_profile(picture)};
  Image& image = decoded.image;
  if (image.has_alpha() && heif_image_handle_is_premultiplied_alpha(picture) != 0)
    divide_by_alpha(image);
  if (!describes(decoded.colour_profile, image)) image = grey_if_colourless(std::move(image));
  if (decoded.colour_profile.empty())
    decoded.colour_profile = nclx_profile(picture, pixels, image.colours() == 1);
  return decoded;
}

}  // namespace fovea::codecs
