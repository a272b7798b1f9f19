#include "data/sets/copies.h"

#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "data/resize.h"
#include "kernels/runtime/parallel.h"

namespace fovea {
namespace {

using Detail = decltype(Signature::detail);
using Signatures = std::vector<Signature>;
using Lookalikes = std::map<size_t, std::set<size_t>>;

constexpr int kLeastDetailBits = 60;
constexpr size_t kMostCopies = 24;
constexpr int64_t kComparedSide = 128;

int bits_in(const Detail& detail) {
  int bits = 0;
  for (const uint64_t word : detail) bits += std::popcount(word);
  return bits;
}

/// A photo has about 110 bits, of which a copy changes a dozen and another photo over 100. A shape
/// on a plain ground has fewer, and shares most with similar shapes, so it must match more closely.
bool share_detail(const Signature& a, const Signature& b) {
  Detail different{};
  std::ranges::transform(a.detail, b.detail, different.begin(), std::bit_xor());
  return 4 * bits_in(different) <= bits_in(a.detail) + bits_in(b.detail) - 2 * kLeastDetailBits;
}

void note_pair(Lookalikes& lookalikes, size_t a, size_t b) {
  for (const auto& [one, other] : {std::pair(a, b), {b, a}}) {
    if (lookalikes[one].size() <= kMostCopies) lookalikes[one].insert(other);
  }
}

/// Comparing all pairs would take too long. Copies agree in some row of the grid, so for each row
/// the pictures are sorted by it, and only those that come close together are compared.
void pair_by_detail(std::vector<size_t> order, const Signatures& pictures, Lookalikes& lookalikes) {
  constexpr size_t kReach = 32;
  std::erase_if(order, [&](size_t i) { return bits_in(pictures[i].detail) < kLeastDetailBits; });
  for (int row = 0; row < 16; ++row) {
    const auto key = [&](size_t i) {
      return static_cast<uint16_t>(pictures[i].detail[row / 4] >> row % 4 * 16);
    };
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(key(i), i); });
    for (size_t a = 0; a < order.size(); ++a) {
      for (size_t b = a + 1;
           b < std::min(order.size(), a + kReach) && key(order[a]) == key(order[b]); ++b) {
        if (share_detail(pictures[order[a]], pictures[order[b]]))
          note_pair(lookalikes, order[a], order[b]);
      }
    }
  }
}

/// Small and plain pictures have little detail. Here the order is that of the mean brightness.
void pair_by_sketch(const std::vector<size_t>& members, const Signatures& pictures,
                    Lookalikes& lookalikes) {
  constexpr size_t kReach = 512;
  constexpr int kMostChangeOfSum = 3 * 64;
  const auto is_near = [](int a, int b) { return std::abs(a - b) <= 8; };
  std::vector<std::tuple<int, size_t, std::array<uint8_t, 64>>> order;
  for (const size_t i : members) {
    if (const auto& sketch = pictures[i].sketch)
      order.emplace_back(std::accumulate(sketch->begin(), sketch->end(), 0), i, *sketch);
  }
  std::ranges::sort(order);
  for (size_t a = 0; a < order.size(); ++a) {
    const auto& [sum, one, sketch] = order[a];
    for (size_t b = a + 1; b < std::min(order.size(), a + kReach); ++b) {
      const auto& [other_sum, other, other_sketch] = order[b];
      if (other_sum - sum > kMostChangeOfSum) break;
      if (std::ranges::equal(sketch, other_sketch, is_near)) note_pair(lookalikes, one, other);
    }
  }
}

/// Leaves out the pictures that look like many others.
Lookalikes lookalikes_among(const std::vector<size_t>& members, const Signatures& pictures) {
  Lookalikes lookalikes;
  pair_by_detail(members, pictures, lookalikes);
  pair_by_sketch(members, pictures, lookalikes);
  std::erase_if(lookalikes, [&](const auto& entry) {
    return entry.second.size() > std::min(kMostCopies, members.size() / 2);
  });
  for (auto& [one, others] : lookalikes)
    std::erase_if(others, [&](size_t other) { return !lookalikes.contains(other); });
  return lookalikes;
}

Image shrunk_for_comparing(const Image& image) {
  const Size2 size(std::min(image.height, kComparedSide), std::min(image.width, kComparedSide));
  return resize(with_channels(image, 3), size, Filter::Bilinear);
}

/// How two pictures differ at half their size,
/// where what an encoder or a resizing changed is faint.
struct Difference {
  /// As where one has a mark. Encoders take more liberties with colour than with brightness.
  bool is_strong_somewhere() const { return most_in_brightness > 24 || most_in_colour > 80; }
  /// As where each has noise of its own.
  bool is_felt_everywhere() const { return squares > 0.004 * contrast; }
  bool is_local() const { return 10 * changed_pixels < pixels; }

  int64_t pixels;
  int64_t changed_pixels = 0;
  float most_in_brightness = 0;
  int most_in_colour = 0;
  double squares = 0;   ///< Of the differences in brightness.
  double contrast = 0;  ///< The same, between one picture and its own mean.
};

Difference difference_between(const Image& first, const Image& second) {
  const Size2 size((std::min(first.height, second.height) + 1) / 2,
                   (std::min(first.width, second.width) + 1) / 2);
  const Image a = resize(first, size, Filter::Bilinear);
  const Image b = resize(second, size, Filter::Bilinear);
  Difference difference{size.height * size.width};
  double sum = 0;
  for (size_t i = 0; i < a.pixels.size(); ++i) {
    difference.most_in_colour =
        std::max(difference.most_in_colour, std::abs(a.pixels[i] - b.pixels[i]));
    if (i % 3 != 0) continue;
    const float brightness = brightness_of(&a.pixels[i]);
    const float change = std::abs(brightness - brightness_of(&b.pixels[i]));
    difference.most_in_brightness = std::max(difference.most_in_brightness, change);
    difference.changed_pixels += change > 6 ? 1 : 0;
    difference.squares += change * change;
    difference.contrast += brightness * brightness;
    sum += brightness;
  }
  difference.contrast -= sum * sum / static_cast<double>(difference.pixels);
  return difference;
}

/// Shared detail outweighs a slight shift or another exposure, but not a mark on the same scene.
bool show_the_same(const Image& first, const Image& second, bool has_same_detail) {
  const Difference difference = difference_between(first, second);
  if (has_same_detail) return !difference.is_strong_somewhere() || !difference.is_local();
  return !difference.is_strong_somewhere() && !difference.is_felt_everywhere();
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

std::map<size_t, std::optional<Image>> load_all(const Lookalikes& lookalikes,
                                                const PictureLoader& load) {
  std::map<size_t, std::optional<Image>> images;
  std::vector<size_t> positions;
  for (const auto& [one, others] : lookalikes) {
    if (others.empty()) continue;
    images.try_emplace(one);
    positions.push_back(one);
  }
  parallel_for(std::ssize(positions), [&](int64_t i) {
    if (const std::optional<Image> image = load(positions[i], kComparedSide))
      images.at(positions[i]) = shrunk_for_comparing(*image);
  });
  return images;
}

void join_near_copies(const Lookalikes& lookalikes, const Signatures& pictures,
                      const PictureLoader& load, Groups& groups, std::vector<size_t>& misleading) {
  const std::map<size_t, std::optional<Image>> images = load_all(lookalikes, load);
  for (const auto& [one, others] : lookalikes) {
    for (const size_t other : others) {
      if (other < one || groups.find(one) == groups.find(other)) continue;
      const std::optional<Image>& a = images.at(one);
      const std::optional<Image>& b = images.at(other);
      const bool has_same_detail = share_detail(pictures[one], pictures[other]);
      if (a && b ? show_the_same(*a, *b, has_same_detail) : has_same_detail) {
        groups.join(one, other);
      } else if (has_same_detail) {
        misleading.insert(misleading.end(), {one, other});
      }
    }
  }
}

}  // namespace

Copies find_copies(const Signatures& pictures, const PictureLoader& load) {
  Groups groups;
  // Of the pictures with one hash, one stands for all: if possible, one that can be loaded.
  std::unordered_map<uint64_t, size_t> by_hash;
  for (size_t i = 0; i < pictures.size(); ++i) {
    size_t& chosen = by_hash.try_emplace(pictures[i].hash, i).first->second;
    groups.firsts.push_back(chosen);
    if (!pictures[chosen].sketch && pictures[i].sketch) chosen = i;
  }
  std::map<int32_t, std::vector<size_t>> by_class;
  for (const auto& [hash, i] : by_hash) by_class[pictures[i].label].push_back(i);

  Copies copies;
  for (const auto& [label, members] : by_class)
    join_near_copies(lookalikes_among(members, pictures), pictures, load, groups,
                     copies.misleading);
  for (size_t i = 0; i < pictures.size(); ++i) copies.firsts.push_back(groups.find(i));
  return copies;
}

}  // namespace fovea
