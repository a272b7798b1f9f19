#include "models/foreign_weights.h"

#include "models/imagenet.h"
#include "tensor/error.h"
#include "tensor/json.h"

namespace fovea {
namespace {

using Json = nlohmann::json;

Preprocessing timm_preprocessing(const Json& settings) {
  const Shape input = whole_numbers(settings.at("input_size"));
  if (input.size() != 3) fail("its input_size is not channels, height and width");
  if (const std::string mode = settings.value("crop_mode", "center"); mode != "center") {
    fail("its crop_mode is '{}', and only 'center' is supported", mode);
  }
  Preprocessing preprocessing{{input[1], input[2]},
                              settings.value("crop_pct", 0.875),
                              filter_named(settings.value("interpolation", "bicubic")),
                              settings.at("mean"),
                              settings.at("std")};
  preprocessing.validate();
  if (input[0] != preprocessing.channels()) fail("its mean does not have {} channels", input[0]);
  return preprocessing;
}

void replace_prefix(std::string& name, std::string_view from, std::string_view to) {
  if (name.starts_with(from)) name.replace(0, from.size(), to);
}

std::vector<NamedVariable> parameters_of(const Architecture& architecture, Head head) {
  const BlankWeights blank;
  return architecture.build({.classes = 1, .head = head}).named_parameters();
}

/// Of the tensor of that name, or `otherwise` if it is absent or misshapen: loading says which.
int64_t size_along(const NamedTensors& tensors, const std::string& name, int axis,
                   int64_t otherwise) {
  const auto found = tensors.find(name);
  return found != tensors.end() && found->second.rank() > axis ? found->second.dim(axis)
                                                               : otherwise;
}

std::vector<std::string> unnamed_classes(const Architecture& architecture, int64_t count) {
  if (!architecture.hub_weights.empty() && count == std::ssize(imagenet_classes())) {
    return imagenet_classes();
  }
  std::vector<std::string> numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = std::to_string(i);
  return numbers;
}

}  // namespace

ModelDescription parse_timm_config(const std::string& text) {
  const Json config = parse_json(text);
  if (!config.is_object()) fail("it is not a JSON object");
  if (!config.contains("architecture"))
    fail("it is not in timm's format: it names no 'architecture'");
  try {
    const std::string name = config.at("architecture");
    const Architecture* architecture = find_architecture(name);
    if (architecture == nullptr) fail("it is a {}, and Fovea has {}", name, architecture_names());
    return {architecture, config.value("label_names", std::vector<std::string>()),
            timm_preprocessing(config.at("pretrained_cfg"))};
  } catch (const Json::exception& error) {
    fail("it is malformed: {}", error.what());
  }
}

ModelDescription usual_description(const Architecture& architecture, const NamedTensors& tensors) {
  const NamedVariable first = parameters_of(architecture, Head::Linear).front();
  const bool is_filters = first.variable.value().rank() > 1;  // Or else a batchnorm of the image.
  const bool is_grey = size_along(tensors, first.name, is_filters ? 1 : 0, 3) == 1;
  if (is_grey)
    return {&architecture, {}, {.size = architecture.usual_size, .mean = {0}, .deviation = {1}}};
  if (architecture.hub_weights.empty())
    return {&architecture, {}, {.size = architecture.usual_size}};
  return {&architecture, {}, imagenet_preprocessing()};
}

NamedTensors with_torchvision_names(const NamedTensors& tensors) {
  NamedTensors renamed;
  for (const auto& [original, tensor] : tensors) {
    std::string name = original;
    for (const char* wrapper : {"_orig_mod.", "module."}) replace_prefix(name, wrapper, "");
    // timm's VGG has its first two dense layers as convolutions, which flatten in the same order.
    const bool is_dense = name.starts_with("pre_logits.") && tensor.rank() == 4;
    replace_prefix(name, "pre_logits.fc1.", "classifier.0.");
    replace_prefix(name, "pre_logits.fc2.", "classifier.3.");
    replace_prefix(name, "head.fc.", "classifier.6.");
    if (renamed.contains(name) && !name.ends_with(".num_batches_tracked"))
      fail("two tensors stand for '{}'", name);
    renamed[name] = is_dense ? tensor.reshape({tensor.dim(0), -1}) : tensor;

    // Older weights lack this counter, and PyTorch too takes that as zero.
    if (const std::string_view ending = "running_mean"; name.ends_with(ending)) {
      renamed.try_emplace(name.substr(0, name.size() - ending.size()) + "num_batches_tracked",
                          Tensor::zeros({}, Device::Cpu, DType::I64));
    }
  }
  return renamed;
}

Classifier assemble_classifier(ModelDescription description, const NamedTensors& tensors) {
  const Architecture& architecture = *description.architecture;
  const auto last_bias = [&](Head head) { return parameters_of(architecture, head).back().name; };
  const auto has_head = [&](Head head) {
    const std::vector<NamedVariable> wanted = parameters_of(architecture, head);
    const NamedVariable& last_weight = wanted[wanted.size() - 2];
    return size_along(tensors, last_weight.name, 1, 0) == last_weight.variable.dim(-1);
  };
  const Head head =
      !has_head(Head::Linear) && has_head(Head::Transfer) ? Head::Transfer : Head::Linear;

  const int64_t outputs = size_along(tensors, last_bias(head), 0, architecture.usual_classes);
  constexpr int64_t kMostClasses = 1'000'000;
  if (std::max(outputs, std::ssize(description.classes)) > kMostClasses) {
    fail("it has more than {} classes", kMostClasses);
  }
  if (description.classes.empty()) description.classes = unnamed_classes(architecture, outputs);

  const BlankWeights blank;
  Classifier classifier(architecture, std::move(description.classes), description.preprocessing,
                        head);
  classifier.network.load_state_dict(tensors);
  return classifier;
}

}  // namespace fovea
