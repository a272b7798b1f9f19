#include "models/files/foreign_weights.h"

#include <algorithm>
#include <functional>

#include "models/classifiers/imagenet.h"
#include "models/files/timm_config.h"
#include "models/files/transformers_config.h"
#include "models/model_file.h"
#include "tensor/error.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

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
  return numbered_classes(count);
}

/// For a bare file: the preprocessing of the published weights if there are any, else pixels from 0
/// to 1.
ModelDescription usual_description(const Architecture& architecture, const NamedTensors& tensors) {
  const NamedVariable first = parameters_of(architecture, Head::Linear).front();
  const bool is_filters = first.variable.value().rank() > 1;  // Or else a batchnorm of the image.
  const bool is_grey = size_along(tensors, first.name, is_filters ? 1 : 0, 3) == 1;
  if (is_grey)
    return {&architecture, {}, {.size = architecture.usual_size, .mean = {0}, .deviation = {1}}};
  if (architecture.hub_weights.empty())
    return {&architecture, {}, {.size = architecture.usual_size}};
  Preprocessing input = imagenet_preprocessing();
  input.size = architecture.usual_size;
  if (architecture.name == "xception" || architecture.name == "inception-v3")
    input.mean = input.deviation = {0.5F, 0.5F, 0.5F};
  return {&architecture, {}, input};
}

bool has_prefix(const NamedTensors& tensors, const std::string& prefix) {
  const auto found = tensors.lower_bound(prefix);
  return found != tensors.end() && found->first.starts_with(prefix);
}

/// DataParallel, torch.compile, FSDP and activation checkpointing may wrap any part of a network.
std::string without_wrappers(const std::string& original) {
  std::string name = "." + original;
  for (const std::string_view wrapper :
       {".module.", "._orig_mod.", "._fsdp_wrapped_module.", "._checkpoint_wrapped_module."}) {
    for (size_t at = name.find(wrapper); at != std::string::npos; at = name.find(wrapper, at))
      name.erase(at, wrapper.size() - 1);
  }
  return name.substr(1);
}

/// A network has several parts, so a path that all its tensors share, such as "model.", leads to it
/// through whatever held it.
std::string shared_path(const NamedTensors& tensors) {
  if (tensors.empty()) return "";
  const std::string& first = tensors.begin()->first;
  const std::string common(first.begin(),
                           std::ranges::mismatch(first, tensors.rbegin()->first).in1);
  return common.substr(0, common.rfind('.') + 1);
}

NamedTensors renamed(const NamedTensors& tensors,
                     const std::function<std::string(const std::string&)>& new_name) {
  NamedTensors result;
  for (const auto& [name, tensor] : tensors) {
    const auto [place, is_new] = result.emplace(new_name(name), tensor);
    if (!is_new) fail("two tensors stand for '{}'", place->first);
  }
  return result;
}

NamedTensors unwrapped(NamedTensors tensors) {
  tensors.erase("n_averaged");  // The counter of PyTorch's AveragedModel.
  tensors = renamed(tensors, without_wrappers);
  // Inception's auxiliary head only helps it to train, as does the loss that Lightning saves.
  std::erase_if(tensors, [](const auto& entry) {
    const std::string& name = entry.first;
    return name.find("AuxLogits.") != std::string::npos || name.starts_with("criterion.") ||
           name.starts_with("loss.") || name.starts_with("loss_fn.");
  });
  const size_t length = shared_path(tensors).size();
  return renamed(tensors, [&](const std::string& name) { return name.substr(length); });
}

/// timm's VGG has names of its own. So have the usual backbones: a VGG's `features` alone, and a
/// ResNet's children in a Sequential, which numbers them.
std::string torchvision_name(std::string name, const NamedTensors& all) {
  if (has_prefix(all, "resnet.embedder.") || has_prefix(all, "embedder."))
    return from_transformers_name(name);
  replace_prefix(name, "pre_logits.fc1.", "classifier.0.");
  replace_prefix(name, "pre_logits.fc2.", "classifier.3.");
  replace_prefix(name, "head.fc.", "classifier.6.");
  if (all.contains("0.weight") && all.contains("28.weight")) return "features." + name;
  if (!all.contains("4.0.conv1.weight")) return name;
  replace_prefix(name, "0.", "conv1.");
  replace_prefix(name, "1.", "bn1.");
  for (int stage = 1; stage <= 4; ++stage)
    replace_prefix(name, fmt::format("{}.", stage + 3), fmt::format("layer{}.", stage));
  return name;
}

/// The name of the head's module, with its dot.
std::string head_prefix(const Architecture& architecture, Head head) {
  const BlankWeights blank;
  const Sequential network = architecture.build({.classes = 1, .head = head});
  return network.part(network.size() - 1).name() + ".";
}

/// It gets a head of zeros. A VGG with none of its dense layers can only have the transfer kind.
Classifier assemble_backbone(const ModelDescription& description, NamedTensors tensors) {
  const Architecture& architecture = *description.architecture;
  const std::string transfer_head = head_prefix(architecture, Head::Transfer);
  const Head head = has_prefix(tensors, transfer_head) ? Head::Linear : Head::Transfer;
  const BlankWeights blank;
  Classifier classifier(architecture, {"none"}, description.preprocessing, head);
  for (const auto& [name, tensor] : classifier.head().state_dict())
    tensors[classifier.head().name() + "." + name] = Tensor::zeros(tensor.shape());
  classifier.network.load_state_dict(tensors);
  return classifier;
}

/// A prefix stays if some tensors lack it, and those might change what the network computes.
void check_stands_alone(const NamedTensors& tensors, const Architecture& architecture) {
  const std::vector<NamedVariable> wanted = parameters_of(architecture, Head::Linear);
  const std::string first = "." + wanted.front().name;
  if (tensors.contains(wanted.front().name)) return;
  for (const auto& [name, tensor] : tensors) {
    if (!name.ends_with(first)) continue;
    const std::string prefix = name.substr(0, name.size() - first.size() + 1);
    const auto other = std::ranges::find_if(
        tensors, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
    if (other != tensors.end() && tensors.contains(prefix + wanted[wanted.size() / 2].name))
      fail("it has a {} under '{}', but also '{}': save that network's own state_dict()",
           architecture.name, prefix, other->first);
  }
}

Head head_in(const NamedTensors& tensors, const Architecture& architecture) {
  const auto has_head = [&](Head head) {
    const std::vector<NamedVariable> wanted = parameters_of(architecture, head);
    const NamedVariable& last_weight = wanted[wanted.size() - 2];
    return size_along(tensors, last_weight.name, 1, 0) == last_weight.variable.dim(-1);
  };
  return !has_head(Head::Linear) && has_head(Head::Transfer) ? Head::Transfer : Head::Linear;
}

}  // namespace

std::vector<std::string> numbered_classes(int64_t count) {
  std::vector<std::string> numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = std::to_string(i);
  return numbers;
}

ModelDescription describe_foreign(const Path& file, const NamedTensors& tensors,
                                  const Architecture* architecture) {
  const Path config = file.parent_path() / kConfigFileName;
  if (std::ranges::count(kWeightsFileNames, file.filename()) > 0 && exists(config)) {
    try {
      const std::string text = read_file(config, kMostJsonMegabytes);
      if (is_transformers_config(text)) {
        const Architecture& stated = transformers_architecture(text);
        return {&stated, transformers_classes(text),
                transformers_preprocessing(
                    read_file(file.parent_path() / kPreprocessorFileName, kMostJsonMegabytes))};
      }
      if (architecture == nullptr || !adds_nothing_to(*architecture, text))
        return parse_timm_config(text);
    } catch (const Error& error) {
      fail("by {}, {}", config.string(), error.what());
    }
  }
  if (architecture == nullptr) {
    fail("it was not saved by Fovea, so name its architecture with --arch ({})",
         architecture_names());
  }
  return usual_description(*architecture, tensors);
}

NamedTensors with_torchvision_names(const NamedTensors& tensors) {
  NamedTensors bare = unwrapped(tensors);
  for (auto& [name, tensor] : bare) {
    // timm's VGG has its first two dense layers as convolutions, which flatten in the same order.
    if (name.starts_with("pre_logits.") && tensor.rank() == 4)
      tensor = tensor.reshape({tensor.dim(0), -1});
  }
  NamedTensors result =
      renamed(bare, [&](const std::string& name) { return torchvision_name(name, bare); });
  for (const auto& [name, tensor] : result) {
    // Older weights lack this counter, and PyTorch too takes that as zero.
    if (const std::string_view ending = "running_mean"; name.ends_with(ending)) {
      result.try_emplace(name.substr(0, name.size() - ending.size()) + "num_batches_tracked",
                         Tensor::zeros({}, Device::Cpu, DType::I64));
    }
  }
  return result;
}

Classifier assemble_classifier(ModelDescription description, const NamedTensors& tensors,
                               Headless headless) {
  const Architecture& architecture = *description.architecture;
  check_stands_alone(tensors, architecture);
  const Head head = head_in(tensors, architecture);
  if (architecture.is_classifier() && !has_prefix(tensors, head_prefix(architecture, head))) {
    Classifier backbone = assemble_backbone(description, tensors);  // It may name a worse fault.
    if (headless == Headless::Accept) return backbone;
    fail(
        "it is a backbone with no head, so it cannot classify: give it one with `train "
        "--pretrained`");
  }

  const std::string last_bias = parameters_of(architecture, head).back().name;
  const int64_t outputs = size_along(tensors, last_bias, 0, architecture.usual_classes);
  if (std::max<int64_t>(outputs, std::ssize(description.classes)) > kMostClasses) {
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
