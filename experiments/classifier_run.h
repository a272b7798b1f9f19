#pragma once

#include "experiments/cross_validation.h"
#include "experiments/fit.h"
#include "experiments/training/recipe.h"
#include "experiments/training/run_folder.h"
#include "models/classifier.h"

namespace fovea {

constexpr const char* kClassifierMetrics =
    "epoch,steps,learning_rate,loss,train_top1,valid_loss,valid_top1,valid_balanced";
/// That header, or the one of another task.
std::string metrics_header(TaskKind task);
/// An epoch under that header.
std::string metrics_row(const EpochResult& result);

/// By the headline metric, and then by loss. A regression goes by its loss alone.
bool beats(const Score& challenger, const Score& best);

/// Keeps a classifier's best epoch on the validation split in a run folder, as beats() judges, or
/// by loss alone. With no validation split, every epoch replaces the one before.
struct BestEpoch {
  /// Adds a row to metrics.csv, and returns whether the epoch is the new best. It saves nothing.
  bool note(const EpochResult& result, RunFolder& folder);
  /// The same, and saves the model if it is.
  void record(const EpochResult& result, const Classifier& classifier, RunFolder& folder);

  int64_t epoch = 0;  ///< 0 is the model that a run goes on from.
  Score valid;
  bool by_loss = false;
};

struct ClassifierResult {
  EpochResult last;
  BestEpoch saved;
  CrossValidation cross_validation = {};  ///< Of a head that was solved for.
  double penalty = 0;                     ///< On that head's weights.
};

/// Fills in what depends on the model and the data: the task, the class weights, and whether the
/// head is solved for. The functions below do this themselves. A run `of_format_1` keeps the
/// defaults that it began with.
Recipe suited_to(Recipe recipe, const Classifier& model, const Dataset& data,
                 bool of_format_1 = false);

/// What a run must keep the same. `is_trained` says whether it starts from trained weights.
Settings settings_of(const Classifier& model, const Dataset& data, const Recipe& given,
                     bool is_trained);

int64_t total_steps(const Recipe& recipe, const Dataset& data);

/// Trains by a recipe on prepared data, with checkpoints, going on from the folder's if it has one.
/// It writes the folder's report after each epoch, and adds the images to the model's `trained_on`.
ClassifierResult train_classifier(
    Classifier& model, const Dataset& data, const Recipe& given, RunFolder& folder,
    const std::function<void(const EpochResult&)>& after_epoch = nullptr);

/// How a saved model is judged.
struct Judging {
  int views = 1;
  CrossValidation cross_validation = {};
  std::string remark = {};  ///< For the report, on how the model came about.
};

/// "test" or "valid", or else "cross-validation" if there was any, or nothing.
std::string judged_split(const Dataset& data, const CrossValidation& cross_validation);

/// Gives the trained model the weights that were saved. Then it judges them on judged_split(), and
/// finishes the report, predictions.csv and result.json. This is a run's only look at the test
/// split. With nothing to judge on, the score is empty.
Score judge_saved_model(const RunFolder& folder, int64_t saved_epoch, Classifier& saved,
                        const Dataset& data, int64_t batch_size, const Judging& judging = {});

/// Trains a model from `fresh_start` for each fold, in the folders fold-1, fold-2 and so on inside
/// `folder`, and judges it on the images that it was trained without. It goes on where it stopped.
CrossValidation train_folds(
    const std::function<Classifier()>& fresh_start, const Dataset& data, const Recipe& recipe,
    int folds, const RunFolder& folder, int views = 1,
    const std::function<void(int64_t fold, const Score&)>& after_fold = nullptr);

}  // namespace fovea
