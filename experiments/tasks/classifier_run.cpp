#include "experiments/classifier_run.h"

#include <fmt/ranges.h>

#include <unordered_set>

#include "data/loader.h"
#include "data/support/checksum.h"
#include "experiments/report/run_report.h"
#include "experiments/tasks/classifier_task.h"
#include "experiments/tasks/features.h"
#include "models/model_file.h"
#include "nn/training/gradient_averager.h"

namespace fovea {
namespace {

std::string describe(const Score& score, std::string_view split) {
  if (score.images() == 0) return "";
  return fmt::format(
      " On {} {} images, top-1 accuracy is {:.2f}%, top-5 {:.2f}%, and the loss {:.4f}.",
      score.images(), split, 100 * score.top(1), 100 * score.top(5), score.loss());
}

void note_training_images(Classifier& model, const Dataset& data) {
  if (data.is_benchmark) return;
  std::unordered_set<uint64_t> known;
  for (const Signature& picture : model.trained_on) known.insert(picture.hash);
  for (const auto& pictures : {signatures_of(data.train), data.copies_of_train}) {
    for (const auto& [hash, detail, label, sketch] : pictures) {
      if (known.insert(hash).second) model.trained_on.push_back({hash, detail, label});
    }
  }
}

std::string describe(const std::vector<ValueRange>& ranges) {
  std::vector<std::string> texts(ranges.size());
  std::ranges::transform(ranges, texts.begin(), [](const ValueRange& range) {
    return fmt::format("{} to {}", range.low, range.high);
  });
  return ranges.empty() ? "those of 8 bits" : fmt::to_string(fmt::join(texts, ", "));
}

FitOptions fit_options(const Recipe& recipe, int64_t steps) {
  return {steps,
          recipe.make_schedule(steps),
          recipe.batch(),
          recipe.augmentation,
          recipe.label_smoothing.value_or(0),
          recipe.seed};
}

/// The classifier's task in a run folder: it also keeps the best epoch, and writes the report.
class ClassifierRun : public ClassifierTask {
 public:
  ClassifierRun(Classifier& model, Optimizer& optimizer, const Dataset& data, const Recipe& recipe,
                RunFolder& folder, std::function<void(const EpochResult&)> after_epoch)
      : ClassifierTask(model.network, optimizer, data, model.preprocessing,
                       fit_options(recipe, fovea::total_steps(recipe, data))),
        model_(model),
        data_(data),
        recipe_(recipe),
        folder_(folder),
        after_epoch_(std::move(after_epoch)),
        best_{.by_loss = recipe.keeps_lowest_loss} {}

  const BestEpoch& best() const { return best_; }

  void prepare_new_run() override {
    if (recipe_.goes_on && !data_.valid.empty()) {
      best_.valid = evaluate(model_.network, data_.valid, model_.preprocessing, recipe_.batch());
    } else if (!recipe_.goes_on && recipe_.regime == Regime::FineTune) {
      Dataset seen{.train = data_.train};
      const int64_t steps = std::min<int64_t>(total_steps(), std::ssize(data_.train));
      seen.limit(steps * recipe_.batch() * ranks::count(),
                 recipe_.seed);  // A short run stays short.
      train_head_first(model_, seen.train, recipe_.seed);
    }
  }

  void report_new_run() override {
    if (best_.valid.images() > 0 && ranks::is_leader())
      save_classifier(folder_.path() / kModelFileName, model_);
    write_report(folder_, {"The first epoch has begun."}, model_, {}, {});
    note_training_images(model_, data_);
  }

  int64_t begin_round() override {
    // Small batches would shock a trained network's statistics.
    if (recipe_.regime == Regime::FineTune) model_.network.keep_statistics();
    return ClassifierTask::begin_round();
  }

  void judge() override {
    ClassifierTask::judge();
    best_.record(result(), model_, folder_);
  }

  void report() override {
    const Score valid = epoch.valid.value_or(Score());
    const std::string where = fmt::format("After epoch {}, at step {} of {}.", epoch.epoch,
                                          position.steps, total_steps());
    write_report(folder_, {where + describe(valid, "validation"), position.steps == total_steps()},
                 model_, data_.valid, valid);
    if (after_epoch_) after_epoch_(result());
  }

  void save(Checkpoint& checkpoint) const override {
    checkpoint.keep("train", epoch.train.state());
    checkpoint.keep("best", best_.valid.state());
    checkpoint.keep("epochs", NamedTensors{{"current", Tensor::from<int64_t>({epoch.epoch}, {})},
                                           {"best", Tensor::from<int64_t>({best_.epoch}, {})}});
  }

  void restore(const Checkpoint& checkpoint) override {
    const auto number = [&](const char* which) {
      return static_cast<int64_t>(checkpoint.tensors("epochs")[which].item());
    };
    best_.epoch = number("best");
    best_.valid = Score::from_state(checkpoint.tensors("best"));
    epoch = {.epoch = number("current"),
             .learning_rate = learners().front().optimizer.learning_rate(),
             .train = Score::from_state(checkpoint.tensors("train"))};
    note_training_images(model_, data_);
  }

 protected:
  Module& trained_part() override {
    return recipe_.reuses_features() ? model_.head() : model_.network;
  }

  const Dataset& trained_data() override {
    if (!recipe_.reuses_features()) return data_;
    if (features_.train.empty())
      features_ = {.train = with_features(model_, data_.train),
                   .valid = with_features(model_, data_.valid)};
    return features_;
  }

 private:
  Classifier& model_;
  const Dataset& data_;
  const Recipe& recipe_;
  RunFolder& folder_;
  std::function<void(const EpochResult&)> after_epoch_;
  BestEpoch best_;
  Dataset features_;
};

}  // namespace

std::string metrics_row(const EpochResult& result) {
  const std::string valid =
      result.valid ? fmt::format("{:.9g},{:.6g}", result.valid->loss(), result.valid->top(1)) : ",";
  return fmt::format("{},{},{:.6g},{:.9g},{:.6g},{}", result.epoch, result.steps,
                     result.learning_rate, result.train.loss(), result.train.top(1), valid);
}

bool beats(const Score& challenger, const Score& best) {
  return std::pair(challenger.top(1), -challenger.loss()) > std::pair(best.top(1), -best.loss());
}

void BestEpoch::record(const EpochResult& result, const Classifier& classifier, RunFolder& folder) {
  check_weights_are_finite(classifier.network, result.steps);
  if (!result.valid || valid.images() == 0 ||
      (by_loss ? result.valid->loss() < valid.loss() : beats(*result.valid, valid))) {
    if (ranks::is_leader()) save_classifier(folder.path() / kModelFileName, classifier);
    epoch = result.epoch;
    valid = result.valid.value_or(Score());
  }
  folder.add_metrics(kClassifierMetrics, metrics_row(result));
}

int64_t total_steps(const Recipe& recipe, const Dataset& data) {
  return recipe.total_steps(Loader::batch_count(std::ssize(data.train), recipe.batch()));
}

Settings settings_of(const Classifier& model, const Dataset& data, const Recipe& recipe,
                     bool is_trained) {
  Settings settings = recipe.settings(total_steps(recipe, data));
  const Preprocessing& input = model.preprocessing;
  const bool has_transfer_head = !model.head().parts().empty();
  settings.insert({{"--model", std::string(model.architecture->name)},
                   {"--head", has_transfer_head ? "transfer" : "linear"},
                   {"--image-size", to_string(input.size)},
                   {"--framing", std::string(to_string(input.framing))},
                   {"the channels", std::to_string(input.channels())},
                   {"the value ranges", describe(input.value_ranges)},
                   {"the classes", fmt::format("{}", fmt::join(data.classes, ", "))},
                   {"the training images", describe_exactly(data.train)},
                   {"the validation images", describe_exactly(data.valid)}});
  if (is_trained) settings["the starting tensors"] = describe_exactly(model.network.state_dict());
  if (recipe.regime != Regime::Whole && !recipe.goes_on) settings["--pretrained"] = "set";
  if (recipe.regime == Regime::HeadOnly) settings["--freeze-backbone"] = "set";
  return settings;
}

ClassifierResult train_classifier(Classifier& model, const Dataset& data, const Recipe& recipe,
                                  RunFolder& folder,
                                  const std::function<void(const EpochResult&)>& after_epoch) {
  model.check_outputs();
  warn_of_graph_obstacle(model.architecture->name, find_graph_obstacle(model));
  Optimizer optimizer = recipe.make_optimizer(model.network.parameters());
  ClassifierRun run(model, optimizer, data, recipe, folder, after_epoch);
  train_task(run, folder);
  return {run.result(), run.best()};
}

Score judge_saved_model(const RunFolder& folder, int64_t saved_epoch, Classifier& saved,
                        const Dataset& data, int64_t batch_size) {
  const Samples& judged = data.test.empty() ? data.valid : data.test;
  if (ranks::is_leader()) load_weights(folder.path(), saved.network);
  copy_from_leader(saved.network);
  Score score;
  if (!judged.empty()) {
    score =
        evaluate(judged.front().features ? saved.head() : saved.network, judged,
                 saved.preprocessing, std::min(batch_size, inference_batch(saved.preprocessing)));
  }
  const std::string summary =
      fmt::format("Finished. The saved model is that of epoch {}.", saved_epoch) +
      describe(score, data.test.empty() ? "validation" : "test");
  write_report(folder, {summary, /*is_finished=*/true}, saved, judged, score);
  return score;
}

}  // namespace fovea
