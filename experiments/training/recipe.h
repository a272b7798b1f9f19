#pragma once

#include <optional>
#include <string>

#include "data/loading/augmentation.h"
#include "data/targets.h"
#include "experiments/training/checkpoint.h"
#include "nn/optimizer.h"
#include "nn/schedule.h"

namespace fovea {

enum class Regime : uint8_t {
  Whole,     ///< Every layer learns at one rate.
  FineTune,  ///< Every layer of a trained backbone learns, slowly.
  HeadOnly,  ///< The backbone is frozen.
};

/// How to train, as `fovea train` takes it. What is left empty gets a default that suits the rest;
/// docs/commands.md has the table.
struct Recipe {
  Regime regime = Regime::Whole;
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;
  std::optional<int64_t> batch_size;
  std::optional<std::string> optimizer;  ///< adam, adamw, muon, sgd, rmsprop, airbench or lbfgs.
  std::optional<double> learning_rate;

  float momentum = 0.9F;  ///< SGD's momentum, Adam's first beta, or RMSprop's decay.
  std::optional<float> weight_decay;
  std::optional<std::string> schedule;  ///< one-cycle, cosine, linear, step, halves or constant.
  Augmentation augmentation;
  std::optional<float> label_smoothing;
  uint64_t seed = 0;
  bool keeps_lowest_loss = false;  ///< On validation. Otherwise the most accurate epoch is kept.

  /// Whether the head is trained already. The model is then kept as it is unless an epoch beats it.
  bool goes_on = false;
  std::optional<float> clip_norm;  ///< The largest total L2 norm that gradients may have.

  /// As class_weights() takes them. Left empty, they are balanced where the classes are lopsided.
  std::vector<std::string> class_weights = {};
  bool balanced_sampling = false;  ///< Draws each class equally often, in place of weighing them.
  /// Judges and saves a moving average of the weights, with this decay. 0 suits it to the run.
  std::optional<double> average_decay = {};
  std::optional<int64_t> patience = {};      ///< Stops after so many epochs with no new best.
  TaskKind task = TaskKind::Classification;  ///< suited_to() takes it from the model.

  /// Whether the backbone need see each image only once.
  bool reuses_features() const {
    return regime == Regime::HeadOnly && augmentation.is_none() && !segments();
  }
  bool has_classifier_tools() const {
    return !class_weights.empty() || balanced_sampling || average_decay || patience;
  }
  bool segments() const { return task == TaskKind::Segmentation; }
  /// Whether a linear head is solved for, as in tasks/linear_probe.h, with no epochs.
  bool solves_head() const { return optimizer == "lbfgs"; }
  /// Whether a pretrained backbone has a new decoder after it, which must learn faster.
  bool has_new_decoder() const { return segments() && regime != Regime::Whole && !goes_on; }

  int64_t batch() const;
  std::string optimizer_name() const { return optimizer.value_or("adam"); }
  std::string schedule_name() const {
    return schedule.value_or(reuses_features() ? "constant" : "one-cycle");
  }
  int64_t total_steps(int64_t steps_per_epoch) const;
  double peak_rate() const;
  float decay() const;  ///< Of the weights.
  /// Of the moving average.
  double decay_of_average(int64_t total_steps) const;

  Optimizer make_optimizer(const std::vector<Variable>& parameters) const;

  Schedule make_schedule(int64_t total_steps) const;
  Settings settings(int64_t total_steps) const;
};

/// Fills in what `recipe` leaves open with the eight-epoch method that the `airbench` network was
/// designed for. It takes 25 steps an epoch, and so has batches of 2,000 for CIFAR-10.
Recipe with_airbench_defaults(Recipe recipe, int64_t training_images);

}  // namespace fovea
