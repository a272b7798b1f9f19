#include "experiments/objective.h"

#include <numeric>

#include "autograd/ops.h"
#include "data/masks.h"
#include "data/sets/class_names.h"
#include "data/support/text.h"
#include "models/classifiers/imagenet.h"
#include "tensor/error.h"

namespace fovea {
namespace {

WeightedTargets weigh_classes(const Objective& objective, const Tensor& labels, float share) {
  WeightedTargets wanted{labels.clone().reshape({-1}), Tensor::empty({labels.size()})};
  const std::span<int32_t> targets = wanted.targets.mutable_values<int32_t>();
  const std::span<float> weights = wanted.weights.mutable_values();
  const bool are_pixels = objective.targets.task == TaskKind::Segmentation;
  // The loss is the mean over the pixels that count.
  const int64_t counted =
      labels.size() - (are_pixels ? std::ranges::count(targets, kIgnoredPixel) : 0);
  share *= static_cast<float>(labels.size()) / static_cast<float>(std::max<int64_t>(counted, 1));
  for (size_t i = 0; i < targets.size(); ++i) {
    if (are_pixels && targets[i] == kIgnoredPixel) {
      targets[i] = 0;
      weights[i] = 0;
    } else {
      weights[i] =
          objective.class_weights.empty() ? share : share * objective.class_weights.at(targets[i]);
    }
  }
  return wanted;
}

WeightedTargets weigh_values(const Objective& objective, const Tensor& labels, float share) {
  WeightedTargets wanted{labels.clone(), Tensor::full(labels.shape(), share)};
  const std::span<float> values = wanted.targets.mutable_values();
  const std::span<float> weights = wanted.weights.mutable_values();
  const Targets& targets = objective.targets;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t output = i % labels.dim(1);
    if (targets.task == TaskKind::MultiLabel) {
      if (values[i] == 1 && !objective.class_weights.empty())
        weights[i] *= objective.class_weights[output];
      values[i] += objective.label_smoothing * (0.5F - values[i]);
    } else if (!targets.mean.empty()) {
      values[i] = (values[i] - targets.mean[output]) / targets.deviation[output];
    }
  }
  return wanted;
}

std::vector<float> named_weights(const std::vector<std::string>& words,
                                 const std::vector<std::string>& classes) {
  std::vector<float> weights(classes.size(), 1);
  for (const std::string& word : words) {
    const size_t equals = word.rfind('=');
    const std::optional<Quantity> weight = as_quantity(word.substr(equals + 1));
    if (equals == std::string::npos || !weight || !weight->unit.empty() || weight->value <= 0)
      fail(
          "the class weight '{}' is not balanced, none, or a class and a positive number, as in "
          "{}=2",
          word, classes.front());
    const std::string name = usual_spelling(word.substr(0, equals));
    auto found = std::ranges::find(classes, name);
    if (found == classes.end()) found = std::ranges::find(classes, name, readable_name);
    if (found == classes.end()) fail("there is no class '{}' to give a weight to", name);
    weights[found - classes.begin()] = static_cast<float>(weight->value);
  }
  return weights;
}

}  // namespace

WeightedTargets Objective::weigh(const Tensor& labels, float share) const {
  return (labels.dtype() == DType::I32 ? weigh_classes : weigh_values)(*this, labels, share);
}

Variable Objective::loss(const Variable& outputs, const WeightedTargets& wanted) const {
  if (wanted.targets.dtype() == DType::I32) {
    const Variable rows = targets.are_classes() ? outputs : reshape(outputs, {-1, outputs.dim(-1)});
    return mean(cross_entropy_rows(rows, wanted.targets, label_smoothing) * wanted.weights);
  }
  if (outputs.shape() != wanted.targets.shape())
    fail("the network gives {}, and the targets are {}", to_string(outputs.shape()),
         to_string(wanted.targets.shape()));
  const Variable x = cast(outputs, DType::F32);
  const Variable terms = targets.task == TaskKind::MultiLabel ? softplus(x) - x * wanted.targets
                                                              : square(x - wanted.targets);
  return mean(terms * wanted.weights);
}

std::vector<double> class_sizes(const Samples& samples, size_t classes, const Targets& targets) {
  std::vector<double> sizes(classes);
  for (const Sample& sample : samples) {
    if (targets.are_classes()) sizes.at(sample.label) += 1;
    for (size_t i = 0; i < sample.values.size(); ++i) sizes[i] += sample.values[i];
    if (!sample.mask) continue;
    const Image& fitted = sample.mask->fitted;
    const Image mask = fitted.pixels.empty() ? load_mask(sample.mask->file, targets.masks) : fitted;
    std::ranges::transform(sizes, class_shares(mask, classes), sizes.begin(), std::plus());
  }
  return sizes;
}

std::vector<float> class_weights(const std::vector<std::string>& rule, const Dataset& data) {
  if (rule.empty() || rule == std::vector<std::string>{"none"}) return {};
  if (data.targets.task == TaskKind::Regression) fail("a regression has no classes to weigh");
  const bool are_labels = data.targets.task == TaskKind::MultiLabel;
  const std::vector<double> sizes = class_sizes(data.train, data.classes.size(), data.targets);
  const double all =
      are_labels ? static_cast<double>(data.train.size()) : std::reduce(sizes.begin(), sizes.end());
  std::vector<float> weights(sizes.size());
  if (rule == std::vector<std::string>{"balanced"}) {
    std::ranges::transform(sizes, weights.begin(), [&](double size) {
      return size > 0 ? static_cast<float>(std::max(1.0, are_labels ? all - size : all) / size) : 1;
    });
  } else {
    weights = named_weights(rule, data.classes);
  }
  if (are_labels) return weights;
  const double mean = std::inner_product(sizes.begin(), sizes.end(), weights.begin(), 0.0) / all;
  for (float& weight : weights) weight = static_cast<float>(weight / mean);
  return weights;
}

}  // namespace fovea
