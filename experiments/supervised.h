// Training one network on samples, targets, a loss and metrics of your own.
#pragma once

#include <map>

#include "experiments/training/recipe.h"
#include "experiments/training/run_folder.h"
#include "experiments/training/step_queue.h"
#include "tensor/random.h"

namespace fovea {

struct SampleSet {
  int64_t size = 0;
  /// Gives a sample's inputs and then its targets, on the CPU, each with a first axis of 1. Draw
  /// any augmentation from `random`, and a resumed run gets the same bits. For validation, `random`
  /// is the same in every epoch.
  std::function<Tensors(int64_t index, Random& random)> load = nullptr;
};

/// The mean over a batch of a loss or a metric, as a single value.
using Measure = std::function<Variable(const Variables& outputs, const Tensors& targets)>;

struct SupervisedEpoch {
  int64_t epoch = 0;  ///< From 1.
  int64_t steps = 0;
  double loss = 0;  ///< The mean over the epoch's training samples.
  std::map<std::string, double> valid =
      {};  ///< "loss" and each metric, if there are validation samples.
};

struct SupervisedTask {
  std::string name;  ///< Of the model.
  Module& network;   ///< It must be on its device already.
  SampleSet train;
  SampleSet valid = {};
  Measure loss;
  std::map<std::string, Measure> metrics = {};  ///< They are taken on the validation samples.
  size_t inputs = 1;  ///< How many of a sample's tensors the network takes.
  /// Whether `load` may run on several threads at once. It must then use no ops on Variables.
  bool loads_in_parallel = false;
  /// Above 0, it is a moving average of the weights that is judged and saved.
  double average_decay = 0;

  /// To give the recipe's optimiser parameter groups.
  std::function<void(Optimizer&)> adjust_optimizer = nullptr;
  /// To unfreeze layers, say. A resumed run calls it for the epoch that it goes on with.
  std::function<void(int64_t epoch)> before_epoch = nullptr;
  std::function<void(const SupervisedEpoch&)> after_epoch = nullptr;
};

/// Trains by the recipe in a run folder, with checkpoints, metrics.csv, TensorBoard's events and a
/// report. model.safetensors is the epoch with the lowest validation loss, or else the last. The
/// network is left with the last epoch's weights, and that epoch's result is returned.
SupervisedEpoch train_supervised(const SupervisedTask& task, const Recipe& recipe,
                                 const Path& folder, RunOptions options = {});

}  // namespace fovea
