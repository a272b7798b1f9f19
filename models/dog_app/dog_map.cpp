#include "models/dog_app/dog_map.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "models/classifiers/imagenet.h"
#include "nn/inspection/trace.h"
#include "tensor/error.h"

namespace fovea {
namespace {

// These suit ResNet-50's cells of 32 pixels. They were chosen on Stanford Dogs' validation photos.
constexpr size_t kFewestCells = 4;
constexpr size_t kFewestCellsOfAPart = 12;
constexpr double kCellsForFullTrust = 25;
constexpr double kContrastToSplit = 7;

int64_t best_breed(std::span<const float> logits) {
  return std::max_element(logits.begin() + kFirstImageNetDog,
                          logits.begin() + kLastImageNetDog + 1) -
         logits.begin();
}

/// How many of the network's parts come up to its last map. 0 if the rest cannot take single cells.
size_t parts_up_to_last_map(Sequential& network, const Shape& input) {
  try {
    const Graph graph = trace(network, {input}).graph;
    size_t count = 0;
    Shape shape;
    for (size_t part = 1; const ModuleCall& call : graph.calls) {
      if (call.parent != 0) continue;
      const Shape& output = graph.nodes[call.outputs.front()].shape;
      if (output.size() == 4 && output[1] * output[2] > 1)
        std::tie(count, shape) = std::pair(part, Shape{1, 1, 1, output[3]});
      ++part;
    }
    for (size_t part = count; count > 0 && part < network.size(); ++part)
      shape = output_shape(network.part(part), shape);
    return count;
  } catch (const Error&) {
    return 0;
  }
}

/// In whole cells, and no longer than a wide panorama.
Size2 size_to_look_at(const Image& photo, double shorter_side) {
  constexpr double kCell = 32;
  constexpr double kMostElongated = 8;
  const auto along = [&](int64_t side) {
    const double ratio =
        static_cast<double>(side) / static_cast<double>(std::min(photo.height, photo.width));
    return std::lround(
        kCell * std::max(1.0, std::round(shorter_side * std::min(ratio, kMostElongated) / kCell)));
  };
  return {along(photo.height), along(photo.width)};
}

}  // namespace

double probability_of_dog(std::span<const float> logits) {
  const float largest = std::ranges::max(logits);
  double dogs = 0;
  double all = 0;
  for (int64_t i = 0; i < std::ssize(logits); ++i) {
    const float weight = std::exp(logits[i] - largest);
    all += weight;
    if (i >= kFirstImageNetDog && i <= kLastImageNetDog) dogs += weight;
  }
  return dogs / all;
}

float breed_contrast(std::span<const float> one, std::span<const float> other) {
  const int64_t first = best_breed(one);
  const int64_t second = best_breed(other);
  return std::min(one[first] - one[second], other[second] - other[first]);
}

DogMap::DogMap(const Tensor& logits, Size2 photo)
    : logits_(logits), cells_(logits.dim(0), logits.dim(1)), photo_(photo) {}

std::span<const float> DogMap::logits_at(int64_t cell) const {
  return logits_.values().subspan(cell * logits_.dim(2), logits_.dim(2));
}

std::vector<float> DogMap::mean_logits(const Region& region) const {
  std::vector<float> mean(logits_.dim(2));
  for (const int64_t cell : region)
    std::ranges::transform(mean, logits_at(cell), mean.begin(), std::plus());
  for (float& value : mean) value /= static_cast<float>(region.size());
  return mean;
}

/// The cell and those around it.
DogMap::Region DogMap::neighbourhood(int64_t cell) const {
  Region around;
  for (int64_t row = cell / cells_.width - 1; row <= cell / cells_.width + 1; ++row) {
    for (int64_t column = cell % cells_.width - 1; column <= cell % cells_.width + 1; ++column) {
      if (row >= 0 && row < cells_.height && column >= 0 && column < cells_.width)
        around.push_back(row * cells_.width + column);
    }
  }
  return around;
}

std::vector<DogMap::Region> DogMap::regions() const {
  // A cell alone is sharp but noisy, so its neighbourhood must agree.
  std::vector<bool> is_left(cells_.height * cells_.width);
  for (int64_t cell = 0; cell < std::ssize(is_left); ++cell)
    is_left[cell] = probability_of_dog(logits_at(cell)) > 0.5 &&
                    probability_of_dog(mean_logits(neighbourhood(cell))) > 0.5;
  std::vector<Region> all;
  for (int64_t seed = 0; seed < std::ssize(is_left); ++seed) {
    if (!is_left[seed]) continue;
    is_left[seed] = false;
    Region region{seed};
    for (size_t i = 0; i < region.size(); ++i) {
      for (const int64_t cell : neighbourhood(region[i])) {
        if (is_left[cell]) region.push_back(cell);
        is_left[cell] = false;
      }
    }
    if (region.size() >= kFewestCells) split(region, all);
  }
  return all;
}

/// Tries every straight cut. A few cells may look like any breed, so small parts count for less.
void DogMap::split(const Region& region, std::vector<Region>& parts) const {
  double best = kContrastToSplit;
  std::array<Region, 2> halves;
  for (int64_t line = 0; line < cells_.height + cells_.width; ++line) {
    std::array<Region, 2> sides;
    for (const int64_t cell : region) {
      const bool is_past = line < cells_.height ? cell / cells_.width >= line
                                                : cell % cells_.width >= line - cells_.height;
      sides[is_past ? 1 : 0].push_back(cell);
    }
    const size_t smaller = std::min(sides[0].size(), sides[1].size());
    if (smaller < kFewestCellsOfAPart) continue;
    const double trust =
        std::sqrt(std::min(1.0, static_cast<double>(smaller) / kCellsForFullTrust));
    const double contrast = trust * breed_contrast(mean_logits(sides[0]), mean_logits(sides[1]));
    if (contrast > best) std::tie(best, halves) = std::pair(contrast, sides);
  }
  if (halves[0].empty()) return parts.push_back(region);
  for (const Region& half : halves) split(half, parts);
}

Box DogMap::box_around(const Region& region, double margin) const {
  const auto extent = [&](int64_t Size2::* side, auto place_of) {
    const auto [first, last] = std::ranges::minmax(region, {}, place_of);
    const double cell = static_cast<double>(photo_.*side) / static_cast<double>(cells_.*side);
    const double begin = std::floor((static_cast<double>(place_of(first)) - margin) * cell);
    const double end = std::ceil((static_cast<double>(place_of(last) + 1) + margin) * cell);
    return std::pair(std::max<int64_t>(0, std::lround(begin)),
                     std::min<int64_t>(photo_.*side, std::lround(end)));
  };
  const auto [top, bottom] =
      extent(&Size2::height, [&](int64_t cell) { return cell / cells_.width; });
  const auto [left, right] =
      extent(&Size2::width, [&](int64_t cell) { return cell % cells_.width; });
  return {top, left, bottom - top, right - left};
}

std::optional<DogMap> map_dogs(Classifier& imagenet, const Image& photo, double zoom) {
  Sequential& network = imagenet.network;
  Preprocessing whole = imagenet.preprocessing;
  whole.size = size_to_look_at(photo, zoom * static_cast<double>(whole.size.height));
  whole.framing = Framing::Stretch;
  whole.crop_fraction = 1;
  const Inference inference(network);
  const size_t first_parts = parts_up_to_last_map(network, whole.batch_shape(1));
  if (first_parts == 0) return std::nullopt;
  const Variable map = network.run_first(first_parts, whole.to_tensor(photo).to(network.device()));
  Variable logits = reshape(map, {-1, 1, 1, map.dim(3)});
  for (size_t part = first_parts; part < network.size(); ++part)
    logits = network.part(part)(logits);
  return DogMap(logits.value().to(Device::Cpu).reshape({map.dim(1), map.dim(2), -1}),
                {photo.height, photo.width});
}

}  // namespace fovea
