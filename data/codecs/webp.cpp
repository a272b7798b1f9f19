#include <webp/demux.h>

#include "data/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

[[noreturn]] void fail_damaged() { fail("it is a WebP image that is cut short or damaged"); }

std::string chunk_named(const WebPDemuxer* chunks, const char* name) {
  WebPChunkIterator found{};
  const auto owner = owned(&found, WebPDemuxReleaseChunkIterator);
  if (WebPDemuxGetChunk(chunks, name, 1, &found) == 0) return "";
  return {found.chunk.bytes, found.chunk.bytes + found.chunk.size};
}

}  // namespace

// To the decoder of animations, a still image is the first frame of one.
Image decode_webp(const File& file) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(file.data(), file.bytes.size(), &width, &height) == 0) fail_damaged();
  check_size(height, width);
  const WebPData data{file.data(), file.bytes.size()};
  const auto decoder = owned(WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  uint8_t* pixels = nullptr;
  int milliseconds = 0;
  if (WebPAnimDecoderGetInfo(decoder.get(), &canvas) == 0 ||
      WebPAnimDecoderGetNext(decoder.get(), &pixels, &milliseconds) == 0) {
    fail_damaged();
  }
  return to_image({pixels, canvas.canvas_height, canvas.canvas_width});
}

Notes notes_of_webp(const File& file) {
  const WebPData data{file.data(), file.bytes.size()};
  const auto chunks = owned(WebPDemux(&data), WebPDemuxDelete);
  if (!chunks) fail_damaged();
  return {exif_orientation(chunk_named(chunks.get(), "EXIF")), chunk_named(chunks.get(), "ICCP")};
}

}  // namespace fovea::codecs
