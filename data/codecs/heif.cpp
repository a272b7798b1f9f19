#include <libheif/heif.h>

#include "data/codecs/codecs.h"
#include "data/text.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

void check(const heif_error& result) {
  if (result.code != heif_error_Ok) fail("libheif cannot decode it: {}", trimmed(result.message));
}

/// A file may also hold thumbnails and depth maps. The handle keeps its context alive.
auto main_picture(const File& file) {
  static const heif_error plugins_loaded = heif_init(nullptr);
  check(plugins_loaded);
  const auto context = owned(heif_context_alloc(), heif_context_free);
  check(heif_context_read_from_memory_without_copy(context.get(), file.data(), file.bytes.size(),
                                                   nullptr));
  heif_image_handle* picture = nullptr;
  check(heif_context_get_primary_image_handle(context.get(), &picture));
  return owned(picture, heif_image_handle_release);
}

}  // namespace

Image decode_heif(const File& file) {
  const auto picture = main_picture(file);
  check_size(heif_image_handle_get_height(picture.get()),
             heif_image_handle_get_width(picture.get()));
  const auto options = owned(heif_decoding_options_alloc(), heif_decoding_options_free);
  options->convert_hdr_to_8bit = 1;
  heif_image* decoded = nullptr;
  check(heif_decode_image(picture.get(), &decoded, heif_colorspace_RGB,
                          heif_chroma_interleaved_RGBA, options.get()));
  const auto owner = owned(decoded, heif_image_release);
  int row_bytes = 0;
  return to_image(
      {.pixels = heif_image_get_plane_readonly(decoded, heif_channel_interleaved, &row_bytes),
       .height = heif_image_get_height(decoded, heif_channel_interleaved),
       .width = heif_image_get_width(decoded, heif_channel_interleaved),
       .row_bytes = row_bytes,
       .is_premultiplied = heif_image_handle_is_premultiplied_alpha(picture.get()) != 0});
}

// libheif applies the format's own turns and mirrors, which the EXIF block only repeats.
Notes notes_of_heif(const File& file) {
  const auto picture = main_picture(file);
  std::string profile(heif_image_handle_get_raw_color_profile_size(picture.get()), '\0');
  if (!profile.empty())
    check(heif_image_handle_get_raw_color_profile(picture.get(), profile.data()));
  return {.colour_profile = profile};
}

}  // namespace fovea::codecs
