#include "data/sets/format_1.h"

#include "data/images/codecs/codecs.h"
#include "data/prepare.h"
#include "tensor/error.h"

namespace fovea::format_1 {
namespace {

using namespace codecs;

/// It throws for a file that was unreadable, and gives nothing where the decoder is the same today.
std::optional<Decoded> decode_as_then(const File& file) {
  const std::string& bytes = file.bytes;
  if (bytes.starts_with("II") || bytes.starts_with("MM")) return render_tiff(file);
  if (bytes.starts_with("\x89PNG") || bytes.starts_with("BM")) return decode_with_stb(file);
  if (!bytes.starts_with("\xFF\xD8")) return std::nullopt;
  Decoded decoded = decode_with_stb(file);
  try {
    return decode_jpeg_despite_damage(file);  // stb_image leaves the lost part unwritten.
  } catch (const Error&) {
    return decoded;
  }
}

bool is_still_read_alike(const Path& file) {
  try {
    return fits_png(load_with_own_channels(file));
  } catch (const Error&) {
    return false;
  }
}

void read_as_then(Sample& sample) {
  if (sample.image) return;
  const File file{read_file(sample.file)};
  try {
    std::optional<Decoded> decoded = decode_as_then(file);
    if (!decoded || is_still_read_alike(sample.file)) return;
    sample.image = std::make_shared<const Image>(
        with_channels(over_white(oriented(std::move(decoded->image), decoded->orientation)), 3));
  } catch (const Error& error) {
    fail("this run began without {}: {}", sample.file.string(), error.what());
  }
}

}  // namespace

int64_t keep_its_images(Dataset& data) {
  int64_t skipped = 0;
  for (Samples* split : {&data.train, &data.valid, &data.test})
    skipped += drop_unreadable(*split, read_as_then);
  return skipped;
}

void hold_out_validation(Dataset& data, double fraction, uint64_t seed) {
  const bool is_benchmark = std::exchange(data.is_benchmark, true);
  data.hold_out_validation(fraction, seed);
  data.is_benchmark = is_benchmark;
}

}  // namespace fovea::format_1
