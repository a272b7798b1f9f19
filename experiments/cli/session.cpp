#include "experiments/cli/session.h"

#include <fmt/ranges.h>

#include <map>

#include "autograd/checks/nan_check.h"
#include "autograd/ops.h"
#include "experiments/cuda/modules.h"
#include "experiments/training/checkpoint.h"
#include "kernels/cpu/targets.h"
#include "kernels/emulator/emulator.h"
#include "kernels/runtime/catalogue.h"
#include "kernels/runtime/parallel.h"
#include "kernels/runtime/tuning.h"
#include "tensor/error.h"
#include "tensor/memory/recording.h"

namespace fovea::cli {
namespace {

std::pair<std::string, std::string> op_and_variant(const std::string& choice) {
  const size_t equals = choice.find('=');
  return {choice.substr(0, equals), choice.substr(equals + 1)};
}

void ban(const std::string& choice, Device device) {
  const auto [ops, name] = op_and_variant(choice);
  bool is_found = false;
  for (const kernels::VariantEntry& variant : kernels::list_variants(device)) {
    if (!kernels::op_matches(variant.id.op, ops) || variant.id.variant != name) continue;
    kernels::ban_variant(variant.id);
    is_found = true;
  }
  if (!is_found)
    fail("there is no {} on {}; `fovea kernels` lists the variants", choice, to_string(device));
}

void choose_precision(const std::string& name, Device device) {
  const Precision precision = name.empty() ? usual_precision(device) : precision_named(name);
  if (device == Device::Cpu && precision != Precision::Fp32)
    fail("{} needs a GPU or the emulator: the CPU computes in fp32", name);
  if (!has_precision(device, precision)) {
    fail("{} needs sm_80 or later, and this is {}: {}", name, kernels::card_of(device).name(),
         device == Device::Emu ? "add --emu-card sm_80"
                               : "use fp16, or build again on this machine if the card is newer");
  }
  set_precision(precision);
}

std::string arithmetic_with(const CommonOptions& options, Device device) {
  std::string text = describe_arithmetic(device);
  for (const std::string& choice : options.kernels) text += ", with " + choice;
  for (const std::string& choice : options.banned) text += ", without " + choice;
  for (const std::string& file : options.loaded) text += ", with " + Path(file).filename().string();
  return text;
}

}  // namespace

Session start_session(const CommonOptions& options) {
  const Device device = find_device(options.device);
  if (options.threads) set_thread_count(*options.threads);
  if (!options.vector_target.empty()) kernels::use_vector_target(options.vector_target);
  kernels::emulator::settings() = {
      kernels::emulator::card_named(options.emu_card.value_or("sm_75")), !options.emu_fast};
  set_fusion(!options.no_fusion);
  if (options.no_replay) set_replay(false);
  set_nan_check(options.find_nan);
  choose_precision(options.precision, device);
  for (const std::string& file : options.loaded) cuda::load_variants(file, device);
  for (const std::string& choice : options.banned) ban(choice, device);
  for (const std::string& choice : options.kernels) {
    const auto [ops, variant] = op_and_variant(choice);
    kernels::prefer_variant(ops, variant, device);
  }
  const Path tuning = options.tuning.empty() ? kernels::usual_tuning_file() : Path(options.tuning);
  kernels::skip_usual_tuning(device);
  if (exists(tuning) || (!options.tuning.empty() && !options.may_create_tuning))
    kernels::load_tuning(tuning, device);
  return {device, options.json, tuning, arithmetic_with(options, device), options.overwrite};
}

Json report_unserved() {
  Json list = Json::array();
  std::map<std::string, std::vector<std::string>> layers;
  for (const auto& [op, layer, wanted, used] : kernels::take_unserved()) {
    list.push_back({{"op", op}, {"layer", layer}, {"wanted", wanted}, {"used", used}});
    layers[fmt::format("{}: {} could not serve these layers, and {} did", op, wanted, used)]
        .push_back(layer.empty() ? "(outside any layer)" : layer);
  }
  for (const auto& [what, names] : layers) warn("{}: {}", what, fmt::join(names, ", "));
  return list;
}

}  // namespace fovea::cli
