#pragma once

#include "experiments/fit.h"
#include "experiments/training/recipe.h"
#include "experiments/training/run_folder.h"
#include "models/classifier.h"

namespace fovea {

constexpr const char* kClassifierMetrics =
    "epoch,steps,learning_rate,loss,train_top1,valid_loss,valid_top1";
/// An epoch under that header.
std::string metrics_row(const EpochResult& result);

/// By accuracy, and then by loss.
bool beats(const Score& challenger, const Score& best);

/// Keeps a classifier's best epoch on the validation split in a run folder, by accuracy and then by
/// loss, or by loss alone. With no validation split, every epoch replaces the one before.
struct BestEpoch {
  /// Adds a row to metrics.csv too.
  void record(const EpochResult& result, const Classifier& classifier, RunFolder& folder);

  int64_t epoch = 0;  ///< 0 is the model that a run goes on from.
  Score valid;
  bool by_loss = false;
};

struct ClassifierResult {
  EpochResult last;
  BestEpoch saved;
};

/// What a run must keep the same. `is_trained` says whether it starts from trained weights.
Settings settings_of(const Classifier& model, const Dataset& data, const Recipe& recipe,
                     bool is_trained);

int64_t total_steps(const Recipe& recipe, const Dataset& data);

/// Trains by a recipe on prepared data, with checkpoints, going on from the folder's if it has one.
/// It writes the folder's report after each epoch, and adds the images to the model's `trained_on`.
ClassifierResult train_classifier(
    Classifier& model, const Dataset& data, const Recipe& recipe, RunFolder& folder,
    const std::function<void(const EpochResult&)>& after_epoch = nullptr);

/// Gives the trained model the weights that were saved. Then it judges them on the test split, else
/// on validation, and finishes the report. This is a run's only look at the test split. With
/// neither split, the score is empty.
Score judge_saved_model(const RunFolder& folder, int64_t saved_epoch, Classifier& saved,
                        const Dataset& data, int64_t batch_size);

}  // namespace fovea
