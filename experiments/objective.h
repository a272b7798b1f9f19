#pragma once

#include "autograd/variable.h"
#include "data/dataset.h"

namespace fovea {

/// What a loss needs of a batch: a target and a weight for each of its terms.
struct WeightedTargets {
  WeightedTargets to(Device device) const { return {targets.to(device), weights.to(device)}; }

  Tensor targets;
  Tensor weights;
};

/// A task's loss: cross-entropy for classes and for pixels, binary cross-entropy for several
/// labels, and the squared error of standardised numbers.
struct Objective {
  /// From a Batch's labels, on the CPU. Every weight is multiplied by `share`.
  WeightedTargets weigh(const Tensor& labels, float share = 1) const;
  Variable loss(const Variable& outputs, const WeightedTargets& wanted) const;

  Targets targets = {};
  /// Empty, or one for each class. For several labels, it is that of an image that has the label.
  std::vector<float> class_weights = {};
  float label_smoothing = 0;
};

/// How many of the prepared samples have each class or label. A mask counts by its classes' shares.
std::vector<double> class_sizes(const Samples& samples, size_t classes, const Targets& targets);

/// `rule` is "none", "balanced", which gives every class the same weight in all, or words such as
/// "cat=2". The weights' mean over the samples is 1, so they leave the learning rate as it is.
std::vector<float> class_weights(const std::vector<std::string>& rule, const Dataset& data);

}  // namespace fovea
