// What Fovea knows a picture by, whatever size a model takes it at.
#pragma once

#include <array>
#include <string>

#include "data/image.h"

namespace fovea {

struct Signature {
  uint64_t hash = 0;  ///< Of the pixels, or of a JPEG's bytes, as its pixels depend on the decoder.
  /// For each corner between the cells of a 17x17 grid, whether one diagonal is the brighter.
  /// Shading, stripes and straight edges have no such detail, so pictures that only look alike
  /// differ here, as they may not in a Fingerprint.
  std::array<uint64_t, 4> detail = {};
  int32_t label = 0;
  /// The brightness on an 8x8 grid. It shows the picture, so a model's file does not keep it.
  std::optional<std::array<uint8_t, 64>> sketch = {};
};

/// `file` is what the image was decoded from, if anything. The label is left at 0. Bands, and
/// pictures that are smaller than a sketch, are known by their hash alone.
Signature signature_of(const Image& image, const Path& file = {});

/// For a model's file, which has room for the detail of 100,000 pictures and a million hashes.
std::string to_text(const std::vector<Signature>& pictures);
std::vector<Signature> parse_signatures(const std::string& text);

}  // namespace fovea
