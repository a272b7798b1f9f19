// Finds the copies among pictures: the same pixels, or the same picture saved again or resized.
#pragma once

#include <array>
#include <string>

#include "data/image.h"

namespace fovea {

struct Signature {
  uint64_t hash = 0;  ///< Of the pixels.
  /// For each corner between the cells of a 17x17 grid, whether one diagonal is the brighter.
  /// Shading, stripes and straight edges have no such detail, so pictures that only look alike
  /// differ here, as they may not in a Fingerprint.
  std::array<uint64_t, 4> detail = {};
  int32_t label = 0;
};

/// The label is left at 0.
Signature signature_of(const Image& image);

/// For each picture, the position of the first one that is a copy of it, which may be its own.
/// Equal pixels always make a copy. Equal detail does within a class, unless many share it, as
/// the photos of one part on a production line do.
std::vector<size_t> first_copies(const std::vector<Signature>& pictures);

/// For a model's file, which has room for the detail of 100,000 pictures and a million hashes.
std::string to_text(const std::vector<Signature>& pictures);
std::vector<Signature> parse_signatures(const std::string& text);

}  // namespace fovea
