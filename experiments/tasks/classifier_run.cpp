#include "experiments/classifier_run.h"

#include <unordered_set>

#include "experiments/report/findings.h"
#include "experiments/report/run_report.h"
#include "experiments/tasks/classifier_recipe.h"
#include "experiments/tasks/classifier_task.h"
#include "experiments/tasks/features.h"
#include "experiments/tasks/linear_probe.h"
#include "models/model_file.h"
#include "nn/moving_average.h"

namespace fovea {
namespace {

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

void save_model(const RunFolder& folder, const Classifier& model) {
  if (ranks::is_leader()) save_classifier(folder.path() / kModelFileName, model);
}

/// The classifier's task in a run folder: it also keeps the best epoch, and writes the report.
class ClassifierRun : public ClassifierTask {
 public:
  ClassifierRun(Classifier& model, Optimizer& optimizer, const Dataset& data, const Recipe& recipe,
                RunFolder& folder, std::function<void(const EpochResult&)> after_epoch)
      : ClassifierTask(model.network, optimizer, data, model.preprocessing,
                       fit_options(recipe, data)),
        model_(model),
        data_(data),
        recipe_(recipe),
        folder_(folder),
        after_epoch_(std::move(after_epoch)),
        best_{.by_loss = recipe.keeps_lowest_loss} {
    if (recipe.patience && data.valid.empty()) fail("--patience needs validation images");
  }

  const BestEpoch& best() const { return best_; }

  int64_t total_steps() const override {
    const bool is_judged = !position.awaits_judging && position.steps % steps_in_epoch() == 0;
    const bool gives_up = recipe_.patience && is_judged &&
                          position.steps / steps_in_epoch() - best_.epoch >= *recipe_.patience;
    return gives_up ? position.steps : ClassifierTask::total_steps();
  }

  void prepare_new_run() override {
    if (recipe_.goes_on && !data_.valid.empty())
      best_.valid = evaluate(model_.network, data_.valid, model_.preprocessing, recipe_.batch(),
                             /*views=*/1, data_.targets);
    prepare_head(recipe_, model_, data_, total_steps());
    start_average();
  }

  void report_new_run() override {
    if (best_.valid.images() > 0) save_model(folder_, model_);
    write_report(folder_, {"The first epoch has begun."}, model_, {}, {});
    note_training_images(model_, data_);
  }

  int64_t begin_round() override {
    keep_backbone_statistics(recipe_, model_);
    return ClassifierTask::begin_round();
  }

  Tensors step(const Tensors& batch) override {
    Tensors results = ClassifierTask::step(batch);
    if (average_) average_->update();
    return results;
  }

  void judge() override {
    const AveragedWeights averaged(average_);
    ClassifierTask::judge();
    if (!recipe_.reuses_features()) return best_.record(result(), model_, folder_);
    if (best_.note(result(), folder_)) unsaved_head_ = model_.head().state_dict();
    if (folder_.report_is_due()) save_best_head();
  }

  void report() override {
    const bool is_finished = position.steps == total_steps();
    if (is_finished || folder_.report_is_due()) {
      const AveragedWeights averaged(average_);
      const Score valid = epoch.valid.value_or(Score());
      const std::string where = fmt::format("After epoch {}, at step {} of {}. ", epoch.epoch,
                                            position.steps, ClassifierTask::total_steps());
      write_report(
          folder_, {where + describe_score(valid, "valid"), is_finished}, model_, data_,
          epoch.valid ? std::vector<Judged>{{"valid", data_.valid, valid}} : std::vector<Judged>());
    }
    if (after_epoch_) after_epoch_(result());
  }

  void save(Checkpoint& checkpoint) const override {
    save_best_head();
    checkpoint.keep("train", epoch.train.state());
    checkpoint.keep("best", best_.valid.state());
    checkpoint.keep("epochs", NamedTensors{{"current", Tensor::from<int64_t>({epoch.epoch}, {})},
                                           {"best", Tensor::from<int64_t>({best_.epoch}, {})}});
    if (average_) checkpoint.keep("average", average_->state());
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
    start_average();
    if (average_) average_->load_state(checkpoint.tensors("average"));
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
  void start_average() {
    if (!recipe_.average_decay) return;
    const int64_t steps = ClassifierTask::total_steps();
    const double decay = recipe_.decay_of_average(steps);
    if (recipe_.average_decay > 0.0 && std::pow(decay, steps) > 0.1)
      fail(
          "after {} steps, an average that decays by {} would still hold {:.0f}% of the starting "
          "weights: lower --ema, or give it no number",
          steps, decay, 100 * std::pow(decay, steps));
    average_.emplace(model_.network, decay);
  }

  /// An epoch on features takes far less time than writing the backbone again, so the best head
  /// waits in memory until the next report or checkpoint.
  void save_best_head() const {
    if (unsaved_head_.empty()) return;
    const NamedTensors present = model_.head().state_dict();
    model_.head().load_state_dict(unsaved_head_);
    save_model(folder_, model_);
    model_.head().load_state_dict(present);
    unsaved_head_.clear();
  }

  Classifier& model_;
  const Dataset& data_;
  const Recipe& recipe_;
  RunFolder& folder_;
  std::function<void(const EpochResult&)> after_epoch_;
  BestEpoch best_;
  Dataset features_;
  std::optional<MovingAverage> average_;
  mutable NamedTensors unsaved_head_;
};

Checkpoint solve_head(Classifier& model, const Dataset& data, const Recipe& recipe,
                      RunFolder& folder) {
  folder.save({});  // A run's first checkpoint marks the folder as its own.
  Dataset features = data;
  features.train = with_features(model, data.train);
  features.valid = with_features(model, data.valid);
  const Probe probe = solve_probe(features, recipe, model.trained_on, Judge::EveryImage);
  for (const EpochResult& step : probe.steps)
    folder.add_metrics(metrics_header(recipe.task), metrics_row(step));
  const EpochResult& last = probe.steps.back();
  Checkpoint checkpoint;
  checkpoint.steps = last.steps;
  checkpoint.keep("probe", NamedTensors{{"weight", probe.weight},
                                        {"bias", probe.bias},
                                        {"penalty", Tensor::from<double>({probe.penalty}, {})}});
  checkpoint.keep("train", last.train.state());
  checkpoint.keep("best", last.valid.value_or(Score()).state());
  checkpoint.keep("folds", probe.cross_validation.state());
  probe.copy_to(model.head());
  note_training_images(model, data);
  save_model(folder, model);
  folder.save(checkpoint);
  return checkpoint;
}

/// Solving takes seconds, so a run that was stopped in it starts again.
ClassifierResult solved_head(Classifier& model, const Dataset& data, const Recipe& recipe,
                             RunFolder& folder) {
  std::optional<Checkpoint> done = folder.take_checkpoint();
  if (!done || done->steps == 0) done = solve_head(model, data, recipe, folder);
  NamedTensors probe = done->tensors("probe");
  Probe{probe["weight"], probe["bias"]}.copy_to(model.head());
  note_training_images(model, data);
  return {{.epoch = done->steps,
           .steps = done->steps,
           .train = Score::from_state(done->tensors("train"))},
          {done->steps, Score::from_state(done->tensors("best"))},
          CrossValidation::from_state(done->tensors("folds")),
          probe["penalty"].item()};
}

}  // namespace

ClassifierResult train_classifier(Classifier& model, const Dataset& data, const Recipe& given,
                                  RunFolder& folder,
                                  const std::function<void(const EpochResult&)>& after_epoch) {
  if (model.targets.task != data.targets.task)
    fail("the data is for {}, and the model for {}: give the model the data's targets",
         to_string(data.targets.task), to_string(model.targets.task));
  const Recipe recipe = suited_to(given, model, data, folder.has_format_1());
  model.check_outputs();
  warn_of_graph_obstacle(model.architecture->name, find_graph_obstacle(model));
  if (recipe.solves_head()) return solved_head(model, data, recipe, folder);
  Optimizer optimizer = optimizer_for(recipe, model);
  ClassifierRun run(model, optimizer, data, recipe, folder, after_epoch);
  train_task(run, folder);
  return {run.result(), run.best()};
}

}  // namespace fovea
