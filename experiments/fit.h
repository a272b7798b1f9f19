// Training any network that turns images into logits, or into what the data's targets say, with no
// run folder.
#pragma once

#include <functional>
#include <optional>

#include "data/loader.h"
#include "experiments/evaluation.h"
#include "nn/optimizer.h"
#include "nn/schedule.h"

namespace fovea {

struct StepResult {
  Tensor loss;
  Tensor logits;
};

/// Forward, loss, backward and update. It only queues work: nothing is read back. With
/// several ranks, `weight` is the batch's Share::weight.
StepResult train_step(Module& network, Optimizer& optimizer, const Tensor& images,
                      const Tensor& labels, float label_smoothing = 0, const Tensor& weight = {});

struct EpochResult {
  int64_t epoch;  ///< From 1.
  int64_t steps;  ///< So far, in all epochs.
  double learning_rate;
  double seconds;
  Score train;                  ///< As it went: with augmentation, dropout and changing weights.
  std::optional<Score> valid;   ///< If there is a validation split.
  bool awaits_judging = false;  ///< Of a position where an epoch has ended, but was not judged.
};

struct FitOptions {
  int64_t steps;                ///< The last epoch is cut short if they end inside it.
  Schedule schedule = nullptr;  ///< Null leaves the optimiser at its own rate.
  int64_t batch_size = 64;
  Augmentation augmentation = {};
  float label_smoothing = 0;
  uint64_t seed = 0;
  std::function<void(const EpochResult&)> after_epoch = nullptr;

  // To stop and go on. The first is asked between steps, and where it says yes the second gets the
  // position, with all steps so far complete. So it does before a LostImage is thrown.
  std::function<bool(int64_t steps)> checkpoint_is_due = nullptr;
  std::function<void(const EpochResult& position)> save_checkpoint = nullptr;
  EpochResult start = {};

  std::vector<float> class_weights = {};  ///< As in an Objective.
  bool balanced_sampling = false;
};

/// Trains on data.train and judges on data.valid after each epoch. It never looks at data.test.
/// Throws, naming the step, if the loss stops being finite. Returns the last epoch's result.
EpochResult fit(Module& network, Optimizer& optimizer, const Dataset& data,
                const Preprocessing& preprocessing, const FitOptions& options);

}  // namespace fovea
