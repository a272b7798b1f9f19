#include "experiments/training/checkpoint.h"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <cmath>
#include "autograd/ops.h"
#include "data/loading/augmentation.h"
#include "kernels/cpu/targets.h"
#include "kernels/runtime/precision.h"
#include "kernels/runtime/selection.h"
#include "nn/training/gradient_averager.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr const char* kVersionKey = "fovea.checkpoint_version";
constexpr const char* kArithmeticKey = "fovea.arithmetic";
constexpr const char* kMetricsKey = "fovea.metrics";
constexpr const char* kSettingPrefix = "fovea.setting.";

/// The entries whose names start with the prefix, without it.
template <class Value>
std::map<std::string, Value> under(const std::string& prefix,
                                   const std::map<std::string, Value>& all) {
  std::map<std::string, Value> some;
  for (const auto& [name, value] : all) {
    if (name.starts_with(prefix)) some[name.substr(prefix.size())] = value;
  }
  return some;
}

/// Older files spell out every field of the augmentation, and give no figure for the usual decay.
Settings in_todays_words(Settings settings) {
  if (settings.contains("--weight-decay") && settings["--weight-decay"] == "the default")
    settings["--weight-decay"] = settings["--optimizer"] == "adamw" ? "0.01" : "0";
  if (settings.contains("--augment") &&
      settings["--augment"].find(",rotate=") != std::string::npos) {
    std::vector<std::string> words;
    boost::split(words, settings["--augment"], [](char letter) { return letter == ','; });
    if (words[0] == "flip=true") words[0] = "flip";
    std::erase(words, "flip=false");
    settings["--augment"] = Augmentation::parse(words).describe();
  }
  return settings;
}

/// Highway has its own names for instruction sets.
std::string common_name(const std::string& target) {
  if (target.starts_with("AVX3"))
    return target == "AVX3" ? "AVX-512" : "AVX-512 (" + target.substr(5) + ")";
  return target == "EMU128" || target == "SCALAR" ? "no vector instructions" : target;
}

}  // namespace

Checkpoint Checkpoint::load(const Path& file) {
  TensorFile contents = load_safetensors(file);
  const std::string version = contents.metadata[kVersionKey];
  if (version.empty() || !contents.tensors.contains("steps"))
    fail("cannot load {}: it is not a checkpoint", file.string());
  if (version != "1" && version != std::to_string(kCheckpointFormatVersion)) {
    fail("cannot load {}: it has format version {}, and this Fovea reads versions 1 to {}",
         file.string(), version, kCheckpointFormatVersion);
  }
  Checkpoint checkpoint;
  checkpoint.version = std::stoi(version);
  checkpoint.steps = static_cast<int64_t>(contents.tensors["steps"].item());
  checkpoint.settings = in_todays_words(under(kSettingPrefix, contents.metadata));
  checkpoint.arithmetic = contents.metadata[kArithmeticKey];
  checkpoint.metrics = contents.metadata[kMetricsKey];
  checkpoint.tensors_ = std::move(contents.tensors);
  return checkpoint;
}

void Checkpoint::save(const Path& file) const {
  TensorFile contents{tensors_,
                      {{kVersionKey, std::to_string(version)},
                       {kArithmeticKey, arithmetic},
                       {kMetricsKey, metrics}}};
  contents.tensors["steps"] = Tensor::from<int64_t>({steps}, {});
  for (const auto& [name, value] : settings) contents.metadata[kSettingPrefix + name] = value;
  save_safetensors(file, contents);
}

void Checkpoint::keep(const std::string& name, const Module& module) {
  check_equal_on_all_ranks(module);
  check_weights_are_finite(module, steps);
  keep(name, module.live_tensors());
}

void Checkpoint::keep(const std::string& name, const NamedTensors& tensors) {
  for (const auto& [part, tensor] : tensors) tensors_[fmt::format("{}/{}", name, part)] = tensor;
}

void Checkpoint::restore(const std::string& name, const Module& module) const {
  const NamedTensors stored = tensors(name);
  for (auto& [part, tensor] : module.live_tensors()) {
    if (!stored.contains(part)) fail("the checkpoint has no tensor '{}/{}'", name, part);
    tensor.copy_from(stored.at(part));
  }
}

NamedTensors Checkpoint::tensors(const std::string& name) const {
  return under(name + "/", tensors_);
}

std::string describe_arithmetic(Device device) {
  std::string text =
      fmt::format("Fovea {} on {} in {}", FOVEA_VERSION, device_status(device).description,
                  to_string(precision_on(device)));
  if (device == Device::Cpu) text += " with " + common_name(kernels::current_vector_target());
  if (kernels::has_tuning(device)) text += ", tuned";
  if (!fusion_enabled()) text += ", unfused";
  return text;
}

void check_weights_are_finite(const Module& network, int64_t steps) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  for (const auto& [name, parameter] : network.named_parameters()) {
    if (!parameter.requires_grad() || std::ranges::all_of(parameter.value().to_vector(), is_finite))
      continue;
    fail("{} is no longer finite after step {}: try a lower learning rate", name, steps);
  }
}

}  // namespace fovea
