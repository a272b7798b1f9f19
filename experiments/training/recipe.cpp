#include "experiments/training/recipe.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/ranks/ranks.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr double kAirbenchRate = 0.24;

/// Muon for the filters, and SGD for the biases and the head, all with Nesterov's momentum. The
/// paper's rates are for a loss that is summed over 2,000 images, where ours is a mean, and for
/// a head whose weights are 256 times ours. Both decay by 0.004 a step at the highest rate.
Optimizer airbench_optimizer(const Variables& parameters, double rate) {
  const auto of_rank = [&](size_t rank) {
    Variables some = parameters;
    std::erase_if(some, [=](const Variable& one) { return one.shape().size() != rank; });
    return some;
  };
  const auto at_rate = [](double peak) {
    return GroupOptions{peak / kAirbenchRate, static_cast<float>(0.004 / peak), 0.85F};
  };
  Optimizer optimizer =
      sgd(parameters, {.learning_rate = rate, .momentum = 0.6F, .nesterov = true});
  optimizer.orthogonalise_filters({.rounds = 3, .holds_norm = true});
  optimizer.add_group(of_rank(1), at_rate(0.053 * 2000));
  optimizer.add_group(of_rank(2), at_rate(0.67 * 2000 / (256 * 256)));
  return optimizer;
}

Optimizer named_optimizer(const Recipe& recipe, const Variables& parameters) {
  const double rate = recipe.peak_rate();
  const std::string name = recipe.optimizer_name();
  const float momentum = recipe.momentum;
  const float decay = recipe.decay();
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
  if (name == "airbench") {
    if (recipe.weight_decay || momentum != Recipe().momentum)
      fail(
          "the airbench optimiser has its own momentum and weight decay: choose another with "
          "--optimizer");
    return airbench_optimizer(parameters, rate);
  }
  if (name == "muon")
    return muon(parameters, {.learning_rate = rate, .beta1 = momentum, .weight_decay = decay});
  if (name == "lbfgs") fail("lbfgs serves only the linear head of a frozen backbone");
  fail("unknown optimiser '{}': choose adam, adamw, muon, sgd, rmsprop or airbench", name);
}

}  // namespace

int64_t Recipe::batch() const {
  if (segments()) return batch_size.value_or(8);
  return batch_size.value_or(regime == Regime::FineTune ? 32 : 64);
}

float Recipe::decay() const {
  return weight_decay.value_or(optimizer_name() == "adamw" ? AdamWOptions().weight_decay : 0);
}

double Recipe::decay_of_average(int64_t total_steps) const {
  if (average_decay > 0.0) return average_decay.value_or(0);
  // It remembers about the last tenth of the run, and so has forgotten its start.
  return std::max(0.5, 1 - 10 / static_cast<double>(total_steps));
}

int64_t Recipe::total_steps(int64_t steps_per_epoch) const {
  const auto epochs_for = [&](int64_t wanted_steps, int64_t least, int64_t most) {
    return std::clamp(kernels::ceil_div(wanted_steps, steps_per_epoch), least, most);
  };
  int64_t usual_epochs = epochs_for(1800, 2, 50);
  // A trained backbone needs few epochs, and on features they cost next to nothing.
  if (segments() && regime != Regime::Whole) {
    usual_epochs = epochs_for(300, 3, 50);
  } else if (regime != Regime::Whole) {
    usual_epochs = reuses_features() ? epochs_for(1800, 30, 1800) : epochs_for(60, 3, 10);
  }
  return steps.value_or(epochs.value_or(usual_epochs) * steps_per_epoch);
}

double Recipe::peak_rate() const {
  if (optimizer_name() == "airbench") return learning_rate.value_or(kAirbenchRate);
  const double steady = (optimizer_name() == "sgd" ? 0.02 : 1e-3) /
                        (regime == Regime::FineTune && !has_new_decoder() ? 100 : 1);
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
  Settings settings{{"--optimizer", optimizer_name()},
                    {"--augment", augmentation.describe()},
                    {"--label-smoothing", text(label_smoothing.value_or(0))},
                    {"--seed", text(seed)}};
  if (!class_weights.empty() && class_weights.front() != "none")
    settings["--class-weights"] = fmt::to_string(fmt::join(class_weights, ","));
  if (solves_head()) {
    if (weight_decay) settings["--weight-decay"] = text(*weight_decay);
    return settings;
  }
  settings.insert({{"--steps", text(total_steps)},
                   {"--batch", text(batch())},
                   {"--lr", text(peak_rate())},
                   {"--momentum", text(momentum)},
                   {"--weight-decay", text(decay())},
                   {"--schedule", schedule_name()}});
  if (balanced_sampling) settings["--balanced-sampling"] = "set";
  if (average_decay) settings["--ema"] = text(decay_of_average(total_steps));
  if (patience) settings["--patience"] = text(*patience);
  if (clip_norm) settings["--clip-norm"] = text(*clip_norm);
  if (keeps_lowest_loss) settings["the epoch kept"] = "that of the lowest validation loss";
  return settings;
}

Recipe with_airbench_defaults(Recipe recipe, int64_t training_images) {
  recipe.optimizer = recipe.optimizer.value_or("airbench");
  if (recipe.optimizer != "airbench") return recipe;
  const int64_t joint_batch = std::clamp<int64_t>(training_images / 25, 32, 2000);
  recipe.batch_size = recipe.batch_size.value_or(kernels::ceil_div(joint_batch, ranks::count()));
  recipe.epochs = recipe.epochs.value_or(8);
  recipe.schedule = recipe.schedule.value_or("linear");
  recipe.label_smoothing = recipe.label_smoothing.value_or(0.2F);
  return recipe;
}

}  // namespace fovea
