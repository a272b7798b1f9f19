#include "experiments/classifier_run.h"

#include <fmt/ranges.h>

#include <unordered_set>

#include "data/checksum.h"
#include "data/loader.h"
#include "experiments/features.h"
#include "experiments/report/run_report.h"
#include "models/model_file.h"
#include "nn/gradient_averager.h"
#include "nn/layers.h"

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
    if (position.awaits_judging)
      checkpoint.keep("unjudged",
                      NamedTensors{{"rate", Tensor::from<double>({position.learning_rate}, {})}});
    folder.save(checkpoint);
  }

  /// Returns the position.
  EpochResult restore(const Checkpoint& checkpoint) {
    checkpoint.restore("network", model.network);
    checkpoint.restore("optimizer", optimizer);
    const auto epoch = [&](const char* which) {
      return static_cast<int64_t>(checkpoint.tensors("epochs")[which].item());
    };
    best.epoch = epoch("best");
    best.valid = Score::from_state(checkpoint.tensors("best"));
    const NamedTensors unjudged = checkpoint.tensors("unjudged");
    return {.epoch = epoch("current"),
            .steps = checkpoint.steps,
            .learning_rate = unjudged.contains("rate") ? unjudged.at("rate").item() : 0,
            .train = Score::from_state(checkpoint.tensors("train")),
            .awaits_judging = !unjudged.empty()};
  }

  EpochResult begin(const Dataset& data, const Recipe& recipe, int64_t steps) {
    if (const std::optional<Checkpoint> checkpoint = folder.take_checkpoint())
      return restore(*checkpoint);
    if (recipe.goes_on && !data.valid.empty()) {
      best.valid = evaluate(model.network, data.valid, model.preprocessing, recipe.batch());
    } else if (!recipe.goes_on && recipe.regime == Regime::FineTune) {
      Dataset seen{.train = data.train};
      seen.limit(std::min<int64_t>(steps, std::ssize(data.train)) * recipe.batch() * ranks::count(),
                 recipe.seed);  // A short run stays short.
      train_head_first(model, seen.train, recipe.seed);
    }
    save({});
    if (best.valid.images() > 0 && ranks::is_leader())
      save_classifier(folder.path() / kModelFileName, model);
    write_report(folder, {"The first epoch has begun."}, model, {}, {});
    return {};
  }

  Classifier& model;
  RunFolder& folder;
  Optimizer optimizer;
  BestEpoch best = {};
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
  const bool has_transfer_head = dynamic_cast<const Sequential*>(&model.head()) != nullptr;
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
  const int64_t steps = total_steps(recipe, data);
  Run run{model,
          folder,
          recipe.make_optimizer(model.network.parameters()),
          {.by_loss = recipe.keeps_lowest_loss}};
  const EpochResult start = run.begin(data, recipe, steps);
  note_training_images(model, data);
  if (start.steps == steps && !start.awaits_judging) return {start, run.best};
  // Small batches would shock a trained network's statistics.
  if (recipe.regime == Regime::FineTune) keep_all_statistics(model.network);

  const auto report = [&](const EpochResult& epoch) {
    const Score valid = epoch.valid.value_or(Score());
    const std::string position =
        fmt::format("After epoch {}, at step {} of {}.", epoch.epoch, epoch.steps, steps);
    write_report(folder, {position + describe(valid, "validation"), epoch.steps == steps}, model,
                 data.valid, valid);
    after_epoch(epoch);
  };
  const auto record = [&](const EpochResult& epoch) {
    run.best.record(epoch, model, folder);
    save_if_it_fails([&] { report(epoch); }, [&] { run.save(epoch); });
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
  return {last, run.best};
}

Score judge_saved_model(const RunFolder& folder, int64_t saved_epoch, Classifier& saved,
                        const Dataset& data, int64_t batch_size) {
  const Samples& judged = data.test.empty() ? data.valid : data.test;
  if (ranks::is_leader())
    saved.network.load_state_dict(load_classifier(folder.path()).network.state_dict());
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
