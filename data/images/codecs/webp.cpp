#include <webp/demux.h>

#include "data/images/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

[[noreturn]] void fail_damaged_webp() { fail("it is a WebP image that is cut short or damaged"); }

std::string chunk_named(const WebPDemuxer* chunks, const char* name) {
  WebPChunkIterator found{};
  const auto owner = owned(&found, WebPDemuxReleaseChunkIterator);
  if (WebPDemuxGetChunk(chunks, name, 1, &found) == 0) return "";
  return {found.chunk.bytes, found.chunk.bytes + found.chunk.size};
}

}  // namespace

// To the decoder of animations, a still image is the first frame of one.
Decoded decode_webp(const File& file) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(file.data(), file.bytes.size(), &width, &height) == 0) fail_damaged_webp();
  check_size(height, width);
  const WebPData data{file.data(), file.bytes.size()};
  const auto decoder = owned(WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  uint8_t* pixels = nullptr;
  int milliseconds = 0;
  if (WebPAnimDecoderGetInfo(decoder.get(), &canvas) == 0 ||
      WebPAnimDecoderGetNext(decoder.get(), &pixels, &milliseconds) == 0) {
    fail_damaged_webp();
  }
  Image image(canvas.canvas_height, canvas.canvas_width, 4);
  copy_rows(pixels, 4 * image.width, image);

  const WebPDemuxer* chunks = WebPAnimDecoderGetDemuxer(decoder.get());
  Decoded decoded{.image = without_unused_alpha(std::move(image)),
                  .colour_profile = chunk_named(chunks, "ICCP")};
  read_exif(chunk_named(chunks, "EXIF"), decoded);
  return decoded;
}

}  // namespace fovea::codecs
