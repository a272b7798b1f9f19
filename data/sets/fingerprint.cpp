#include "data/sets/fingerprint.h"

#include "data/resize.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr int64_t kGrid = 8;
constexpr size_t kMostDifferentBits = 10;
constexpr size_t kDigits = Fingerprint().size() / 4;
constexpr std::string_view kHex = "0123456789abcdef";

}  // namespace

Fingerprint fingerprint(const Image& photo) {
  const Image grid = with_channels(resize(photo, kGrid + 1, Filter::Bilinear), 1);
  Fingerprint bits;
  for (int64_t cell = 0; cell < kGrid * kGrid; ++cell) {
    const int64_t row = cell / kGrid;
    const int64_t column = cell % kGrid;
    bits[2 * cell] = *grid.at(row, column + 1) > *grid.at(row, column);
    bits[2 * cell + 1] = *grid.at(row + 1, column) > *grid.at(row, column);
  }
  return bits;
}

std::vector<Fingerprint> fingerprints(const Samples& photos) {
  std::vector<Fingerprint> all(photos.size());
  parallel_for(std::ssize(photos), [&](int64_t i) { all[i] = fingerprint(photos[i].load()); });
  return all;
}

bool is_among(const Fingerprint& photo, const std::vector<Fingerprint>& others) {
  return std::ranges::any_of(others, [&](const Fingerprint& other) {
    return (photo ^ other).count() <= kMostDifferentBits;
  });
}

std::string to_hex(const std::vector<Fingerprint>& photos) {
  std::string hex;
  for (const Fingerprint& photo : photos) {
    for (size_t digit = 0; digit < kDigits; ++digit)
      hex += kHex[((photo >> 4 * digit) & Fingerprint(15)).to_ulong()];
  }
  return hex;
}

std::vector<Fingerprint> parse_fingerprints(const std::string& hex) {
  if (hex.size() % kDigits != 0 || hex.find_first_not_of(kHex) != std::string::npos)
    fail("its list of training photos is malformed");
  std::vector<Fingerprint> photos(hex.size() / kDigits);
  for (size_t i = 0; i < hex.size(); ++i)
    photos[i / kDigits] |= Fingerprint(kHex.find(hex[i])) << 4 * (i % kDigits);
  return photos;
}

}  // namespace fovea
