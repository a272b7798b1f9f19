// Where in a photo an ImageNet classifier sees dogs. Its head usually takes the average of its last
// feature map. Applied to each cell of that map instead, it gives logits for each part of the
// photo.
#pragma once

#include <optional>

#include "models/classifier.h"

namespace fovea {

/// Of all of ImageNet's dogs together.
double probability_of_dog(std::span<const float> logits);

/// How surely two sets of logits are of different breeds: the smaller of the margins by which each
/// prefers its own best breed to the other's. It is 0 if they agree.
float breed_contrast(std::span<const float> one, std::span<const float> other);

class DogMap {
 public:
  /// Cells, numbered row by row.
  using Region = std::vector<int64_t>;

  /// `logits` are [rows, columns, ImageNet's classes], and cover a photo of that size.
  DogMap(const Tensor& logits, Size2 photo);

  /// The connected regions that show dog, cut apart where two breeds meet.
  std::vector<Region> regions() const;

  /// In the photo, with a margin that is counted in cells.
  Box box_around(const Region& region, double margin = 0) const;
  std::vector<float> mean_logits(const Region& region) const;

 private:
  std::span<const float> logits_at(int64_t cell) const;
  Region neighbourhood(int64_t cell) const;
  void split(const Region& region, std::vector<Region>& parts) const;

  Tensor logits_;
  Size2 cells_;
  Size2 photo_;
};

/// `zoom` is the photo's shorter side over the classifier's usual input. It gives nothing for a
/// classifier that takes only one size, or whose head takes the whole map, as VGG's does.
std::optional<DogMap> map_dogs(Classifier& imagenet, const Image& photo, double zoom);

}  // namespace fovea
