#include "models/classifier.h"

#include <algorithm>
#include <cmath>

#include "autograd/ops.h"
#include "models/imagenet.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Tensor logits_of(Module& network, const Tensor& input) {
  const Inference inference(network);
  return network(input.to(network.device())).value().reshape({-1}).to(Device::Cpu);
}

/// A class that is not among the new ones gets the label -1.
std::vector<Signature> relabelled(std::vector<Signature> pictures,
                                  const std::vector<std::string>& from,
                                  const std::vector<std::string>& to) {
  std::map<std::string, int32_t> labels;
  for (int32_t label = 0; label < std::ssize(to); ++label) labels[to[label]] = label;
  for (Signature& picture : pictures) {
    const bool is_known = picture.label >= 0 && picture.label < std::ssize(from);
    picture.label = is_known ? labels.try_emplace(from[picture.label], -1).first->second : -1;
  }
  return pictures;
}

}  // namespace

std::vector<Prediction> likeliest(const Tensor& logits, int64_t count, int64_t first) {
  std::vector<Prediction> predictions;
  for (const float probability : softmax(logits).value().to_vector()) {
    if (std::isnan(probability)) {
      fail("the model's output is not a number: its weights are damaged");
    }
    predictions.push_back({first + std::ssize(predictions), probability});
  }
  std::ranges::sort(predictions, {},
                    [](Prediction p) { return std::pair(-p.probability, p.index); });
  predictions.resize(std::min<int64_t>(count, std::ssize(predictions)));
  return predictions;
}

Classifier::Classifier(const Architecture& architecture, std::vector<std::string> classes,
                       Preprocessing preprocessing, Head head)
    : architecture(&architecture),
      classes(std::move(classes)),
      preprocessing(std::move(preprocessing)),
      network(
          architecture.build({std::ssize(this->classes), this->preprocessing.channels(), head})) {
  if (!architecture.is_classifier()) {
    fail("{} gives pictures, not classes, and this needs a classifier", architecture.name);
  }
}

Tensor Classifier::logits(const Image& image) {
  return logits_of(network, preprocessing.to_tensor(image));
}

Tensor Classifier::logits(const Path& file) {
  return logits_of(network, preprocessing.to_tensor(file));
}

void Classifier::relabel(Dataset& data) const {
  if (classes == imagenet_classes()) {
    if (!data.classes_are_named)
      fail("the data's classes are only numbers, and the model's are ImageNet's");
    std::ranges::transform(data.classes, data.classes.begin(), imagenet_name);
  }
  data.adopt_classes(classes);
}

Classifier Classifier::with_new_head(std::vector<std::string> new_classes, Head head) const {
  Classifier result(*architecture, std::move(new_classes), preprocessing, head);
  const NamedTensors trained = network.state_dict();
  NamedTensors state = result.network.state_dict();
  for (auto& [name, tensor] : state) {
    if (name.starts_with(result.head().name() + ".")) {
      // From zero, a linear head has no noise to unlearn, and sends none into the backbone.
      if (head == Head::Linear) tensor = Tensor::zeros(tensor.shape());
    } else if (trained.contains(name) && !name.starts_with(this->head().name() + ".")) {
      tensor = trained.at(name);
    } else {
      fail("this {} has no '{}' to put a linear head on: give it a transfer head",
           architecture->name, name);
    }
  }
  result.network.load_state_dict(state);
  result.trained_on = relabelled(trained_on, classes, result.classes);
  result.has_pretrained_backbone = true;
  return result;
}

void Classifier::freeze_backbone() const {
  for (size_t i = 0; i + 1 < network.size(); ++i) network.part(i).freeze();
}

}  // namespace fovea
