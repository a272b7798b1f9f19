#include "experiments/classifier_run.h"

#include "data/loader.h"
#include "experiments/features.h"
#include "models/model_file.h"
#include "nn/layers.h"

namespace fovea {
namespace {

bool beats(const Score& challenger, const Score& best) {
  return std::pair(challenger.top(1), -challenger.loss()) > std::pair(best.top(1), -best.loss());
}

struct Run {
  void save(const EpochResult& position) const {
    Checkpoint checkpoint;
    checkpoint.steps = position.steps;
    checkpoint.keep("network", model.network);
    checkpoint.keep("optimizer", optimizer);
    checkpoint.keep("train", position.train.state());
    checkpoint.keep("best", best.valid.state());
    checkpoint.keep("epochs", NamedTensors{{"current", Tensor::from<int64_t>({position.epoch}, {})},
                                           {"best", Tensor::from<int64_t>({best.epoch}, {})}});
    folder.save(checkpoint);
  }

  /// Returns the position.
  EpochResult restore(const Checkpoint& checkpoint) {
    checkpoint.restore("network", model.network);
    checkpoint.restore("optimizer", optimizer);
    const auto epoch = [&](const char* which) {
      return static_cast<int64_t>(checkpoint.tensors("epochs")[which].item());
    };
    best = {epoch("best"), Score::from_state(checkpoint.tensors("best"))};
    return {.epoch = epoch("current"),
            .steps = checkpoint.steps,
            .train = Score::from_state(checkpoint.tensors("train"))};
  }

  EpochResult begin(const Dataset& data, const Recipe& recipe, int64_t steps) {
    if (const std::optional<Checkpoint> checkpoint = folder.take_checkpoint())
      return restore(*checkpoint);
    if (recipe.regime == Regime::FineTune) {
      Dataset seen{.train = data.train};
      seen.limit(std::min(steps, std::ssize(data.train)) * recipe.batch(),
                 recipe.seed);  // A short run stays short.
      train_head_first(model, seen.train, recipe.seed);
    }
    save({});
    return {};
  }

  Classifier& model;
  RunFolder& folder;
  Optimizer optimizer;
  BestEpoch best = {};
};

}  // namespace

void BestEpoch::record(const EpochResult& result, const Classifier& classifier, RunFolder& folder) {
  check_weights_are_finite(classifier.network, result.steps);
  if (!result.valid || epoch == 0 || beats(*result.valid, valid)) {
    save_classifier(folder.path() / kModelFileName, classifier);
    *this = {result.epoch, result.valid.value_or(Score())};
  }
  folder.add_metrics("epoch,steps,learning_rate,loss,train_top1,valid_loss,valid_top1",
                     fmt::format("{},{},{:.6g},{:.9g},{:.6g},{}", result.epoch, result.steps,
                                 result.learning_rate, result.train.loss(), result.train.top(1),
                                 result.valid ? fmt::format("{:.9g},{:.6g}", result.valid->loss(),
                                                            result.valid->top(1))
                                              : ","));
}

ClassifierResult train_classifier(Classifier& model, const Dataset& data, const Recipe& recipe,
                                  RunFolder& folder,
                                  const std::function<void(const EpochResult&)>& after_epoch) {
  const int64_t steps =
      recipe.total_steps(Loader::batch_count(std::ssize(data.train), recipe.batch()));
  Run run{model, folder, recipe.make_optimizer(model.network.parameters())};
  const EpochResult start = run.begin(data, recipe, steps);
  if (start.steps == steps) return {start, run.best.epoch};
  // Small batches would shock a trained network's statistics.
  if (recipe.regime == Regime::FineTune) keep_all_statistics(model.network);

  const auto record = [&](const EpochResult& epoch) {
    run.best.record(epoch, model, folder);
    after_epoch(epoch);
  };
  const FitOptions options{steps,
                           recipe.make_schedule(steps),
                           recipe.batch(),
                           recipe.augmentation,
                           recipe.label_smoothing,
                           recipe.seed,
                           record,
                           std::bind_front(&RunFolder::checkpoint_is_due, &folder),
                           std::bind_front(&Run::save, &run),
                           start};
  const EpochResult last =
      recipe.reuses_features()
          ? fit(model.head(), run.optimizer,
                {.train = with_features(model, data.train),
                 .valid = with_features(model, data.valid)},
                model.preprocessing, options)
          : fit(model.network, run.optimizer, data, model.preprocessing, options);
  run.save(last);
  return {last, run.best.epoch};
}

}  // namespace fovea
