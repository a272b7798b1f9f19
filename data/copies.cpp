#include "data/copies.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>

#include "data/depth.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using Detail = decltype(Signature::detail);

constexpr int64_t kGrid = 17;
constexpr int kLeastDetailBits = 60;
constexpr size_t kMostCopies = 8;

/// The mean of each cell over all channels, from 0 to 255.
template <class T>
std::vector<float> cell_means(const Image& image) {
  std::vector<float> means(kGrid * kGrid);
  const float level = 255 / full_range(image.depth).high;
  const auto edge = [](int64_t cell, int64_t side) { return (cell * side + kGrid / 2) / kGrid; };
  for (int64_t cell = 0; cell < kGrid * kGrid; ++cell) {
    const int64_t top = edge(cell / kGrid, image.height);
    const int64_t rows = edge(cell / kGrid + 1, image.height) - top;
    const int64_t left = edge(cell % kGrid, image.width);
    const int64_t values = (edge(cell % kGrid + 1, image.width) - left) * image.channels;
    std::conditional_t<std::is_integral_v<T>, int64_t, double> sum = 0;
    for (int64_t row = top; row < top + rows; ++row)
      sum = std::accumulate(image.at<T>(row, left), image.at<T>(row, left) + values, sum);
    means[cell] = level * static_cast<float>(sum) / static_cast<float>(rows * values);
  }
  return means;
}

Detail detail_of(const Image& image) {
  constexpr float kLeastDifference = 0.5F;  // So that rounding sets no bit in a flat part.
  Detail detail{};
  if (std::min(image.height, image.width) < kGrid) return detail;
  const std::vector<float> means =
      with_value_type(image.depth, [&]<class T>(T) { return cell_means<T>(image); });
  for (int64_t bit = 0; bit < (kGrid - 1) * (kGrid - 1); ++bit) {
    const float* upper = &means[bit / (kGrid - 1) * kGrid + bit % (kGrid - 1)];
    const float* lower = upper + kGrid;
    if (upper[0] + lower[1] - upper[1] - lower[0] > kLeastDifference)
      detail[bit / 64] |= uint64_t{1} << bit % 64;
  }
  return detail;
}

int bits_in(const Detail& detail) {
  int bits = 0;
  for (const uint64_t word : detail) bits += std::popcount(word);
  return bits;
}

/// A photo has about 110 bits, of which a copy changes a dozen and another photo over 100. A shape
/// on a plain ground has fewer, and shares most with similar shapes, so it must match more closely.
bool is_nearly_equal(const Detail& a, const Detail& b) {
  Detail different{};
  std::ranges::transform(a, b, different.begin(), std::bit_xor());
  return 4 * bits_in(different) <= bits_in(a) + bits_in(b) - 2 * kLeastDetailBits;
}

/// Comparing all pairs would take too long. Copies agree in some row of the grid, so for each row
/// the pictures are sorted by it, and only those that come close together are compared.
std::map<size_t, std::set<size_t>> lookalikes_among(std::vector<size_t> order,
                                                    const std::vector<Signature>& pictures) {
  constexpr size_t kReach = 32;
  std::erase_if(order, [&](size_t i) { return bits_in(pictures[i].detail) < kLeastDetailBits; });
  std::map<size_t, std::set<size_t>> lookalikes;
  for (int row = 0; row < kGrid - 1; ++row) {
    const auto key = [&](size_t i) {
      return static_cast<uint16_t>(pictures[i].detail[row / 4] >> row % 4 * 16);
    };
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(key(i), i); });
    for (size_t a = 0; a < order.size(); ++a) {
      for (size_t b = a + 1;
           b < std::min(order.size(), a + kReach) && key(order[a]) == key(order[b]); ++b) {
        if (!is_nearly_equal(pictures[order[a]].detail, pictures[order[b]].detail)) continue;
        for (const auto& [one, other] : {std::pair(order[a], order[b]), {order[b], order[a]}}) {
          if (lookalikes[one].size() <= kMostCopies) lookalikes[one].insert(other);
        }
      }
    }
  }
  return lookalikes;
}

/// Disjoint sets, each of which is known by its first member.
struct Groups {
  size_t find(size_t member) {
    while (firsts[member] != member) member = firsts[member] = firsts[firsts[member]];
    return member;
  }
  void join(size_t a, size_t b) {
    const auto [first, second] = std::minmax({find(a), find(b)});
    firsts[second] = first;
  }

  std::vector<size_t> firsts;
};

void join_near_copies(const std::vector<size_t>& members, const std::vector<Signature>& pictures,
                      Groups& groups) {
  const std::map<size_t, std::set<size_t>> lookalikes = lookalikes_among(members, pictures);
  const auto is_distinctive = [&](size_t i) {
    return lookalikes.at(i).size() <= std::min(kMostCopies, members.size() / 2);
  };
  for (const auto& [one, others] : lookalikes) {
    for (const size_t other : others) {
      if (is_distinctive(one) && is_distinctive(other)) groups.join(one, other);
    }
  }
}

}  // namespace

Signature signature_of(const Image& image) {
  const auto& bytes = image.pixels;
  return {uint64_t{crc32_z(0, bytes.data(), bytes.size())} << 32 |
              adler32_z(1, bytes.data(), bytes.size()),
          detail_of(image)};
}

std::vector<size_t> first_copies(const std::vector<Signature>& pictures) {
  Groups groups;
  std::unordered_map<uint64_t, size_t> first_with_hash;
  std::map<int32_t, std::vector<size_t>> distinct_by_class;
  for (size_t i = 0; i < pictures.size(); ++i) {
    groups.firsts.push_back(first_with_hash.try_emplace(pictures[i].hash, i).first->second);
    if (groups.firsts[i] == i) distinct_by_class[pictures[i].label].push_back(i);
  }
  for (const auto& [label, members] : distinct_by_class)
    join_near_copies(members, pictures, groups);
  for (size_t i = 0; i < pictures.size(); ++i) groups.firsts[i] = groups.find(i);
  return groups.firsts;
}

std::string to_text(const std::vector<Signature>& pictures) {
  constexpr size_t kMostWithDetail = 100'000;
  constexpr size_t kMost = 1'000'000;
  std::string text;
  for (size_t i = 0; i < std::min(pictures.size(), kMost); ++i) {
    const auto& [hash, detail, label] = pictures[i];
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
