#include "data/sets/signature.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <fstream>
#include <sstream>

#include "data/images/depth.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr int64_t kGrid = 17;
constexpr int64_t kSketchSide = 8;
using Grid = std::array<std::array<float, kGrid>, kGrid>;

/// Calls action(pixel, share) for the pixels of one side that make up a cell. The shares sum to 1.
template <class Action>
void for_each_in_cell(int64_t cell, int64_t side, const Action& action) {
  const int64_t start = cell * side;  // In 17ths of a pixel.
  for (int64_t pixel = start / kGrid; pixel * kGrid < start + side; ++pixel) {
    const int64_t overlap =
        std::min((pixel + 1) * kGrid, start + side) - std::max(pixel * kGrid, start);
    action(pixel, static_cast<float>(overlap) / static_cast<float>(side));
  }
}

/// The mean brightness of each cell of an 8-bit image with no alpha.
Grid cell_means(const Image& image) {
  Grid means{};
  std::vector<float> line(image.width * image.channels);
  for (int64_t row = 0; row < kGrid; ++row) {
    std::ranges::fill(line, 0.0F);
    for_each_in_cell(row, image.height, [&](int64_t y, float share) {
      const uint8_t* values = image.at(y, 0);
      for (float& sum : line) sum += share * static_cast<float>(*values++);
    });
    for (int64_t column = 0; column < kGrid; ++column) {
      for_each_in_cell(column, image.width, [&](int64_t x, float share) {
        const float* pixel = &line[x * image.channels];
        means[row][column] += share * (image.channels == 1 ? *pixel : brightness_of(pixel));
      });
    }
  }
  return means;
}

auto detail_of(const Grid& means) {
  constexpr float kLeastDifference = 0.5F;  // So that rounding sets no bit in a flat part.
  decltype(Signature::detail) detail{};
  for (int64_t bit = 0; bit < (kGrid - 1) * (kGrid - 1); ++bit) {
    const float* upper = &means[bit / (kGrid - 1)][bit % (kGrid - 1)];
    const float* lower = &means[bit / (kGrid - 1) + 1][bit % (kGrid - 1)];
    if (upper[0] + lower[1] - upper[1] - lower[0] > kLeastDifference)
      detail[bit / 64] |= uint64_t{1} << bit % 64;
  }
  return detail;
}

auto sketch_of(const Grid& means) {
  std::array<uint8_t, 64> sketch{};
  for (size_t cell = 0; cell < sketch.size(); ++cell) {
    const float* upper = &means[cell / 8 * 2][cell % 8 * 2];
    const float* lower = &means[cell / 8 * 2 + 1][cell % 8 * 2];
    sketch[cell] = nearest<uint8_t>((upper[0] + upper[1] + lower[0] + lower[1]) / 4);
  }
  return sketch;
}

bool is_jpeg(const Path& file) {
  if (file.empty()) return false;
  std::ifstream bytes(file, std::ios::binary);
  return bytes.get() == 0xFF && bytes.get() == 0xD8;
}

uint64_t hash_of(const auto& bytes) {
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  return uint64_t{crc32_z(0, start, bytes.size())} << 32 | adler32_z(1, start, bytes.size());
}

}  // namespace

Signature signature_of(const Image& image, const Path& file) {
  Signature signature{is_jpeg(file) ? hash_of(read_file(file)) : hash_of(image.pixels)};
  if (image.kind != Channels::Colour || std::min(image.height, image.width) < kSketchSide)
    return signature;
  const bool is_plain = !image.is_deep() && !image.has_alpha();
  const Grid means = is_plain ? cell_means(image) : cell_means(as_seen(image));
  if (std::min(image.height, image.width) >= kGrid) signature.detail = detail_of(means);
  signature.sketch = sketch_of(means);
  return signature;
}

std::string to_text(const std::vector<Signature>& pictures) {
  constexpr size_t kMostWithDetail = 100'000;
  constexpr size_t kMost = 1'000'000;
  std::string text;
  for (size_t i = 0; i < std::min(pictures.size(), kMost); ++i) {
    const auto& [hash, detail, label, sketch] = pictures[i];
    text += fmt::format("{:x}", hash);
    if (i < kMostWithDetail && label >= 0)
      text += fmt::format(" {:x} {:x}", label, fmt::join(detail, " "));
    text += ',';
  }
  return text;
}

std::vector<Signature> parse_signatures(const std::string& text) {
  std::vector<Signature> pictures;
  std::istringstream fields(text);
  fields >> std::hex;
  for (Signature picture; fields >> picture.hash; picture = {}) {
    if (fields.peek() == ' ') {
      fields >> picture.label;
      for (uint64_t& word : picture.detail) fields >> word;
    }
    if (fields.get() != ',') fail("its list of training pictures is malformed");
    pictures.push_back(picture);
  }
  if (!fields.eof()) fail("its list of training pictures is malformed");
  return pictures;
}

}  // namespace fovea
