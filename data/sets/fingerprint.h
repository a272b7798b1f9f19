// Recognises a photo after it has been resized or saved again, though not after it was cropped.
#pragma once

#include <bitset>

#include "data/dataset.h"

namespace fovea {

/// For an 8x8 grid over the photo, whether it gets brighter to the right, and downwards.
using Fingerprint = std::bitset<128>;

Fingerprint fingerprint(const Image& photo);
std::vector<Fingerprint> fingerprints(const Samples& photos);

bool is_among(const Fingerprint& photo, const std::vector<Fingerprint>& others);

/// 32 hexadecimal digits for each, with nothing between them.
std::string to_hex(const std::vector<Fingerprint>& photos);
std::vector<Fingerprint> parse_fingerprints(const std::string& hex);

}  // namespace fovea
