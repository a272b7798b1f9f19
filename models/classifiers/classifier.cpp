#include "models/classifier.h"

#include <algorithm>
#include <cmath>

#include "autograd/ops.h"
#include "data/masks.h"
#include "kernels/copy/copy.h"
#include "models/classifiers/imagenet.h"
#include "models/graphs/graph_module.h"
#include "models/unet.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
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

Sequential built(const Architecture& architecture, const NetworkOptions& options) {
  if (!architecture.is_classifier())
    fail("{} gives pictures, not classes, and this needs a classifier", architecture.name);
  if (architecture.build == nullptr) fail("{} has no function that builds it", architecture.name);
  return architecture.build(options);
}

/// The architecture is built for the new classes, and gets the trained backbone's tensors.
Classifier rebuilt_with_head(const Classifier& source, std::vector<std::string> classes,
                             Head head) {
  Classifier result(*source.architecture, std::move(classes), source.preprocessing, head);
  const NamedTensors trained = source.network.state_dict();
  NamedTensors state = result.network.state_dict();
  for (auto& [name, tensor] : state) {
    if (name.starts_with(result.head().name() + ".")) continue;
    if (!trained.contains(name) || name.starts_with(source.head().name() + ".")) {
      fail("this {} has no '{}' to put a linear head on: give it a transfer head",
           source.architecture->name, name);
    }
    tensor = trained.at(name);
  }
  result.network.load_state_dict(state);
  return result;
}

/// The old head is cut out of the network's graph, and the new one follows what is left.
Classifier regrafted_with_head(const Classifier& source, const std::vector<std::string>& classes,
                               Head head) {
  const std::string name(source.architecture->name);
  try {
    NetworkDescription backbone = describe_network(const_cast<Sequential&>(source.network),
                                                   {source.preprocessing.batch_shape(1)});
    const Shape features = remove_head(backbone);
    Sequential network = build_sequential(backbone, source.network.state_dict());
    if (features.size() == 4) network.add("average_for_head", GlobalAvgPool());
    const bool is_name_free = std::ranges::count(backbone.paths(), source.head().name()) == 0;
    add_head(network, is_name_free ? source.head().name() : "head", features.back(),
             {.classes = std::ssize(classes), .head = head});
    return {name, std::move(network), classes, source.preprocessing};
  } catch (const Error& error) {
    fail("cannot give {} a new head: {}", name, error.what());
  }
}

std::vector<Prediction> best_first(const Variable& probabilities, int64_t count, int64_t first) {
  std::vector<Prediction> predictions;
  for (const float probability : probabilities.value().to_vector()) {
    if (std::isnan(probability)) {
      fail("the model's output is not a number: its weights are damaged");
    }
    predictions.push_back({first + std::ssize(predictions), probability});
  }
  count = std::min<int64_t>(count, std::ssize(predictions));
  std::ranges::partial_sort(predictions, predictions.begin() + count, {},
                            [](Prediction p) { return std::pair(-p.probability, p.index); });
  predictions.resize(count);
  return predictions;
}

}  // namespace

std::vector<Prediction> likeliest(const Tensor& logits, int64_t count, int64_t first) {
  return best_first(softmax(logits), count, first);
}

Classifier::Classifier(const Architecture& architecture, std::vector<std::string> classes,
                       Preprocessing preprocessing, Head head)
    : architecture(&architecture),
      classes(std::move(classes)),
      preprocessing(std::move(preprocessing)),
      network(
          built(architecture, {std::ssize(this->classes), this->preprocessing.channels(), head})) {}

Classifier::Classifier(const std::string& name, Sequential network,
                       std::vector<std::string> classes, Preprocessing preprocessing)
    : architecture(&own_architecture(name, preprocessing.size.height, std::ssize(classes))),
      classes(std::move(classes)),
      preprocessing(std::move(preprocessing)),
      network(std::move(network)) {
  if (this->classes.empty() || this->network.size() == 0)
    fail("{} has no classes, or no layers", name);
}

Tensor Classifier::logits(const Image& image) {
  return logits_of(network, preprocessing.to_tensor(image));
}

Tensor Classifier::logits(const Path& file) {
  return logits_of(network, preprocessing.to_tensor(file));
}

std::vector<Prediction> Classifier::ranked(const Tensor& outputs, int64_t count) const {
  if (targets.task == TaskKind::MultiLabel) return best_first(sigmoid(outputs), count, 0);
  if (!targets.are_classes())
    fail("{} is for {}, and gives no classes for a picture", architecture->name,
         to_string(targets.task));
  return likeliest(outputs, count);
}

Image Classifier::mask_for(const Tensor& outputs, Size2 size) const {
  const Size2 input = preprocessing.size;
  return mask_from_logits(outputs.reshape({1, input.height, input.width, std::ssize(classes)}),
                          size);
}

DataOptions Classifier::data_options(DataOptions given) const {
  if (given.task.value_or(targets.task) != targets.task)
    fail("{} is for {}: add --pretrained to give it another task", architecture->name,
         to_string(targets.task));
  given.task = targets.task;
  given.masks_have_colours = targets.masks.has_colours();
  if (!targets.are_classes()) given.known_names = classes;
  return given;
}

void Classifier::relabel(Dataset& data) const {
  if (classes == imagenet_classes()) {
    if (!data.classes_are_named)
      fail("the data's classes are only numbers, and the model's are ImageNet's");
    std::ranges::transform(data.classes, data.classes.begin(), imagenet_name);
  }
  data.adopt_targets(classes, targets);
}

Classifier Classifier::with_new_head(std::vector<std::string> new_classes, Head head) const {
  const bool can_rebuild = architecture->build != nullptr && ends_in_head();
  Classifier result = can_rebuild ? rebuilt_with_head(*this, std::move(new_classes), head)
                                  : regrafted_with_head(*this, new_classes, head);
  // From zero, a linear head has no noise to unlearn, and sends none into the backbone.
  const Variables fresh = result.head().parameters();
  if (head == Head::Linear && fresh.size() <= 2) {
    for (const Variable& parameter : fresh) kernels::fill(parameter.value(), 0);
  }
  result.trained_on = relabelled(trained_on, classes, result.classes);
  result.has_pretrained_backbone = true;
  return result;
}

void Classifier::check_outputs() {
  const Shape logits = output_shape(network, preprocessing.batch_shape(1));
  Shape wanted =
      targets.task == TaskKind::Segmentation ? preprocessing.batch_shape(1) : Shape{1, 0};
  wanted.back() = std::ssize(classes);
  if (logits != wanted)
    fail("{} gives {} for one picture, but it has {} classes", architecture->name,
         to_string(logits), classes.size());
}

bool Classifier::ends_in_head() const { return network.size() > 1 && !head().parameters().empty(); }

void Classifier::check_ends_in_head() const {
  if (!ends_in_head())
    fail("the last part of {} is not a head on a backbone: call with_new_head() first",
         architecture->name);
}

Variable Classifier::features(const Variable& images) const {
  check_ends_in_head();
  return network.run_first(network.size() - 1, images);
}

void Classifier::freeze_backbone() const {
  if (targets.task == TaskKind::Segmentation) return encoder_of(*this).freeze();
  check_ends_in_head();
  for (size_t i = 0; i + 1 < network.size(); ++i) network.part(i).freeze();
}

}  // namespace fovea
