#include "models/classifier.h"

#include <algorithm>
#include <cmath>

#include "autograd/ops.h"
#include "models/imagenet.h"
#include "tensor/error.h"

namespace fovea {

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
  predictions.resize(std::min(count, std::ssize(predictions)));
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
  const Inference inference(network);
  const Variable batch = network(preprocessing.to_tensor(image).to(network.device()));
  return batch.value().reshape({-1}).to(Device::Cpu);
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
  return result;
}

void Classifier::freeze_backbone() const {
  for (size_t i = 0; i + 1 < network.size(); ++i) network.part(i).freeze();
}

}  // namespace fovea
