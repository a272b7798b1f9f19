#pragma once

#include "experiments/fit.h"
#include "experiments/recipe.h"
#include "experiments/run_folder.h"
#include "models/classifier.h"

namespace fovea {

/// Keeps a classifier's best epoch on the validation split in a run folder, by accuracy and then by
/// loss. With no validation split, every epoch replaces the one before.
struct BestEpoch {
  /// Adds a row to metrics.csv too.
  void record(const EpochResult& result, const Classifier& classifier, RunFolder& folder);

  int64_t epoch = 0;
  Score valid;
};

struct ClassifierResult {
  EpochResult last;
  int64_t saved_epoch;
};

/// Trains by a recipe on prepared data, with checkpoints, going on from the folder's if it has one.
ClassifierResult train_classifier(Classifier& model, const Dataset& data, const Recipe& recipe,
                                  RunFolder& folder,
                                  const std::function<void(const EpochResult&)>& after_epoch);

}  // namespace fovea
