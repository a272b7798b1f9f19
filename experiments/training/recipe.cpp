#include "experiments/training/recipe.h"

#include <algorithm>

#include "tensor/error.h"

namespace fovea {
namespace {

Optimizer named_optimizer(const Recipe& recipe, const Variables& parameters) {
  const double rate = recipe.peak_rate();
  const std::string name = recipe.optimizer_name();
  const float momentum = recipe.momentum;
  const float decay =
      recipe.weight_decay.value_or(name == "adamw" ? AdamWOptions().weight_decay : 0);
  if (name == "sgd") return sgd(parameters, {rate, momentum, decay});
  if (name == "adam") {
    return adam(parameters, {.learning_rate = rate, .beta1 = momentum, .weight_decay = decay});
  }
  if (name == "adamw") {
    return adamw(parameters, {.learning_rate = rate, .beta1 = momentum, .weight_decay = decay});
  }
  if (name == "rmsprop") {
    return rmsprop(parameters, {.learning_rate = rate, .decay = momentum, .weight_decay = decay});
  }
  if (name == "muon")
    return muon(parameters, {.learning_rate = rate, .beta1 = momentum, .weight_decay = decay});
  fail("unknown optimiser '{}': choose adam, adamw, muon, sgd or rmsprop", name);
}

}  // namespace

int64_t Recipe::total_steps(int64_t steps_per_epoch) const {
  const auto epochs_for = [&](int64_t wanted_steps, int64_t least, int64_t most) {
    return std::clamp(kernels::ceil_div(wanted_steps, steps_per_epoch), least, most);
  };
  int64_t usual_epochs = epochs_for(1800, 2, 50);
  // A trained backbone needs few epochs, and on features they cost next to nothing.
  if (regime != Regime::Whole)
    usual_epochs = reuses_features() ? epochs_for(1800, 30, 50) : epochs_for(60, 3, 10);
  return steps.value_or(epochs.value_or(usual_epochs) * steps_per_epoch);
}

double Recipe::peak_rate() const {
  const double steady =
      (optimizer_name() == "sgd" ? 0.02 : 1e-3) / (regime == Regime::FineTune ? 100 : 1);
  // One cycle warms up first, and so can go higher.
  return learning_rate.value_or(schedule_name() == "one-cycle" ? 3 * steady : steady);
}

Optimizer Recipe::make_optimizer(const std::vector<Variable>& parameters) const {
  Optimizer made = named_optimizer(*this, parameters);
  if (clip_norm) made.clip_gradients_to(*clip_norm);
  return made;
}

Schedule Recipe::make_schedule(int64_t total_steps) const {
  const std::string name = schedule_name();
  if (name == "one-cycle") return one_cycle_schedule(peak_rate(), total_steps);
  if (name == "cosine") return cosine_schedule(peak_rate(), total_steps);
  if (name == "step") return step_schedule(peak_rate(), kernels::ceil_div(total_steps, 3));
  if (name == "halves") return step_schedule(peak_rate(), kernels::ceil_div(total_steps, 2));
  if (name == "linear") return linear_schedule(peak_rate(), total_steps);
  if (name == "constant") return constant_schedule(peak_rate());
  fail("unknown schedule '{}': choose one-cycle, cosine, linear, step, halves or constant", name);
}

Settings Recipe::settings(int64_t total_steps) const {
  const auto text = [](auto value) { return fmt::format("{}", value); };
  Settings settings{
      {"--steps", text(total_steps)},
      {"--batch", text(batch())},
      {"--optimizer", optimizer_name()},
      {"--lr", text(peak_rate())},
      {"--momentum", text(momentum)},
      {"--weight-decay", weight_decay ? text(*weight_decay) : "the default"},
      {"--schedule", schedule_name()},
      {"--augment", fmt::format("flip={},crop={},shift={},rotate={}", augmentation.flip,
                                augmentation.crop, augmentation.shift, augmentation.rotate)},
      {"--label-smoothing", text(label_smoothing)},
      {"--seed", text(seed)}};
  if (clip_norm) settings["--clip-norm"] = text(*clip_norm);
  if (keeps_lowest_loss) settings["the epoch kept"] = "that of the lowest validation loss";
  return settings;
}

}  // namespace fovea
