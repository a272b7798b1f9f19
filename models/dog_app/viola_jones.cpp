#include "models/dog_app/viola_jones.h"

#include <algorithm>
#include <cmath>

#include "kernels/runtime/parallel.h"
#include "tensor/error.h"

namespace fovea {
namespace {

int64_t times(int64_t length, double factor) {
  return std::llrint(static_cast<double>(length) * factor);
}

Box scaled(const Box& box, double factor) {
  return {times(box.top, factor), times(box.left, factor), times(box.height, factor),
          times(box.width, factor)};
}

/// Bilinear with no antialiasing, as OpenCV's pyramid is: its cascades were trained for that.
Image subsample(const Image& grey, Size2 size) {
  const auto source = [](int64_t at, int64_t from, int64_t to) {
    return (static_cast<float>(at) + 0.5F) * static_cast<float>(from) / static_cast<float>(to) -
           0.5F;
  };
  const BilinearSampler<uint8_t, 1> sampler(grey);
  Image small(size.height, size.width, 1);
  for (int64_t row = 0; row < size.height; ++row) {
    for (int64_t column = 0; column < size.width; ++column) {
      sampler.sample(source(row, grey.height, size.height), source(column, grey.width, size.width),
                     small.at(row, column));
    }
  }
  return small;
}

/// Each entry is the sum of all pixels above it and to its left, so any box's sum takes four.
/// Totals may wrap around: the differences for a window still come out right.
class IntegralImage {
 public:
  IntegralImage(const Image& grey, bool squared)
      : stride_(grey.width + 1), totals_((grey.height + 1) * stride_) {
    for (int64_t row = 0; row < grey.height; ++row) {
      uint32_t in_row = 0;
      for (int64_t column = 0; column < grey.width; ++column) {
        const uint32_t pixel = *grey.at(row, column);
        in_row += squared ? pixel * pixel : pixel;
        totals_[(row + 1) * stride_ + column + 1] = totals_[row * stride_ + column + 1] + in_row;
      }
    }
  }

  /// Of a box that is placed relative to a window.
  uint32_t sum(const Box& window, const Box& box) const {
    const uint32_t* top = &totals_[(window.top + box.top) * stride_ + window.left + box.left];
    const uint32_t* bottom = top + box.height * stride_;
    return bottom[box.width] - bottom[0] - top[box.width] + top[0];
  }

 private:
  int64_t stride_;
  std::vector<uint32_t> totals_;
};

bool passes(const Cascade::Stage& stage, const IntegralImage& pixels, const Box& window,
            float contrast) {
  float votes = 0;
  for (const Cascade::Stump& stump : stage.stumps) {
    float feature = 0;
    for (const auto& [box, weight] : stump.feature) {
      if (weight != 0) feature += weight * static_cast<float>(pixels.sum(window, box));
    }
    votes += feature < stump.threshold * contrast ? stump.vote_below : stump.vote_above;
  }
  return votes >= stage.threshold - 1e-5F;  // Thresholds are sums of votes, rounded when written.
}

bool is_hit(const Cascade& cascade, const IntegralImage& pixels, const IntegralImage& squares,
            const Box& window) {
  // Features are relative to the window's contrast, so that lighting does not matter.
  const Box inner{1, 1, window.height - 2, window.width - 2};
  const auto area = static_cast<double>(inner.height * inner.width);
  const double total = pixels.sum(window, inner);
  const double contrast = std::sqrt(area * squares.sum(window, inner) - total * total);
  constexpr double kLeastDeviation = 10;  // In grey levels; anything flatter is only noise.
  return contrast > kLeastDeviation * area &&
         std::ranges::all_of(cascade.stages, [&](const Cascade::Stage& stage) {
           return passes(stage, pixels, window, static_cast<float>(contrast));
         });
}

std::vector<Box> scan(const Cascade& cascade, const Image& grey, double scale) {
  const Image small =
      subsample(grey, {times(grey.height, 1 / scale), times(grey.width, 1 / scale)});
  const IntegralImage pixels(small, /*squared=*/false);
  const IntegralImage squares(small, /*squared=*/true);
  const int64_t step = scale < 2 ? 2 : 1;
  std::vector<Box> hits;
  Box window{0, 0, cascade.window.height, cascade.window.width};
  for (window.top = 0; window.top + window.height <= small.height; window.top += step) {
    for (window.left = 0; window.left + window.width <= small.width; window.left += step) {
      if (is_hit(cascade, pixels, squares, window)) hits.push_back(scaled(window, scale));
    }
  }
  return hits;
}

/// How far a box may stray from another and still count as the same, as a share of its size.
constexpr double kSlack = 0.2;

bool are_similar(const Box& a, const Box& b) {
  const int64_t farthest =
      std::max({std::abs(a.top - b.top), std::abs(a.left - b.left),
                std::abs(a.bottom() - b.bottom()), std::abs(a.right() - b.right())});
  const int64_t two_sides = std::min(a.height, b.height) + std::min(a.width, b.width);
  return static_cast<double>(farthest) <= kSlack * static_cast<double>(two_sides) / 2;
}

bool lies_within(const Box& inner, const Box& outer) {
  const int64_t dy = times(outer.height, kSlack);
  const int64_t dx = times(outer.width, kSlack);
  return inner.top >= outer.top - dy && inner.left >= outer.left - dx &&
         inner.bottom() <= outer.bottom() + dy && inner.right() <= outer.right() + dx;
}

struct Cluster {
  Box average;
  int64_t members;
};

/// Removes the last box, and all that a chain of similar boxes links to it.
Cluster take_cluster(std::vector<Box>& boxes) {
  std::vector<Box> members{boxes.back()};
  boxes.pop_back();
  Box total{};
  for (size_t i = 0; i < members.size(); ++i) {
    const Box member = members[i];
    const auto linked =
        std::ranges::partition(boxes, [&](const Box& box) { return !are_similar(member, box); });
    members.insert(members.end(), linked.begin(), linked.end());
    boxes.erase(linked.begin(), linked.end());
    total = {total.top + member.top, total.left + member.left, total.height + member.height,
             total.width + member.width};
  }
  return {scaled(total, 1 / static_cast<double>(members.size())), std::ssize(members)};
}

}  // namespace

std::vector<Box> merge_neighbours(const std::vector<Box>& boxes, int neighbours) {
  std::vector<Cluster> clusters;
  for (std::vector<Box> rest = boxes; !rest.empty();) {
    const Cluster cluster = take_cluster(rest);
    if (cluster.members > neighbours) clusters.push_back(cluster);
  }
  std::vector<Box> merged;
  for (const Cluster& cluster : clusters) {
    const auto swallows_it = [&](const Cluster& other) {
      return other.members > cluster.members && lies_within(cluster.average, other.average);
    };
    if (std::ranges::none_of(clusters, swallows_it)) merged.push_back(cluster.average);
  }
  std::ranges::sort(merged, {},
                    [](const Box& box) { return std::tuple(-box.height, box.top, box.left); });
  return merged;
}

std::vector<Box> detect(const Cascade& cascade, const Image& image,
                        const DetectorOptions& options) {
  if (options.scale_step <= 1)
    fail("the detector's scale step must be over 1, not {}", options.scale_step);
  Image grey = with_channels(image, 1);
  const double shrink = std::max(1.0, std::sqrt(static_cast<double>(grey.pixels.size()) /
                                                static_cast<double>(options.most_pixels)));
  const Size2 size(times(grey.height, 1 / shrink), times(grey.width, 1 / shrink));
  if (size.height < cascade.window.height || size.width < cascade.window.width) return {};
  if (shrink > 1) grey = resize(grey, size, Filter::Bilinear);

  std::vector<double> scales;
  for (double scale = 1; times(cascade.window.height, scale) <= size.height &&
                         times(cascade.window.width, scale) <= size.width;) {
    scales.push_back(scale);
    scale *= options.scale_step;
  }
  std::ranges::reverse(scales);  // Slow ones last, where threads take one task at a time.
  std::vector<std::vector<Box>> hits(scales.size());
  parallel_for(std::ssize(scales), [&](int64_t i) { hits[i] = scan(cascade, grey, scales[i]); });

  std::vector<Box> all;
  for (const std::vector<Box>& some : hits) all.insert(all.end(), some.begin(), some.end());
  std::vector<Box> found = merge_neighbours(all, options.neighbours);
  for (Box& box : found) box = clipped(scaled(box, shrink), image);
  return found;
}

}  // namespace fovea
