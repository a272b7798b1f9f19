#include "experiments/supervised.h"

#include <cmath>

#include "autograd/ops.h"
#include "data/loading/batches.h"
#include "experiments/report/run_report.h"
#include "experiments/task.h"
#include "models/model_file.h"
#include "nn/moving_average.h"

namespace fovea {
namespace {

struct SampleBatch {
  Tensors tensors;
  Share share;
};

Tensors load_sample(const SampleSet& samples, int64_t index, Random random) {
  Tensors sample = samples.load(index, random);
  for (const Tensor& tensor : sample) {
    if (tensor.rank() == 0 || tensor.dim(0) != 1)
      fail("sample {} has a tensor of {}, but each needs a first axis of 1", index,
           to_string(tensor.shape()));
  }
  return sample;
}

/// Validation takes epoch 0.
SampleBatch stack_samples(const SampleSet& samples, const BatchOrder::Part& part, uint64_t seed,
                          uint64_t epoch) {
  SampleBatch batch{{}, part.share};
  for (int64_t row = 0; const int64_t index : part.positions) {
    const Tensors sample = load_sample(samples, index, {seed, epoch, static_cast<uint64_t>(index)});
    for (size_t i = 0; row == 0 && i < sample.size(); ++i) {
      Shape shape = sample[i].shape();
      shape[0] = std::ssize(part.positions);
      batch.tensors.push_back(Tensor::empty(shape, Device::Cpu, sample[i].dtype()));
    }
    const auto fits = [](const Tensor& one, const Tensor& all) {
      return one.shape() == all.rows(0, 1).shape() && one.dtype() == all.dtype();
    };
    if (!std::ranges::equal(sample, batch.tensors, fits))
      fail(
          "samples {} and {} differ in their tensors' shapes or types, so they cannot share a "
          "batch",
          part.positions.front(), index);
    for (size_t i = 0; i < sample.size(); ++i) batch.tensors[i].rows(row, 1).copy_from(sample[i]);
    ++row;
  }
  return batch;
}

/// One pass over a set of samples.
struct SamplePass {
  SamplePass(const SupervisedTask& task, const SampleSet& samples, BatchOrder batches,
             uint64_t seed, int64_t epoch, int64_t first)
      : order(std::move(batches)),
        ahead(
            [=, this, &samples](int64_t batch) {
              return stack_samples(samples, order.part_of(batch), seed, epoch);
            },
            first, order.batches(),
            task.loads_in_parallel ? std::launch::async : std::launch::deferred) {}

  BatchOrder order;
  Prefetcher<SampleBatch> ahead;
};

/// A mean over batches of different sizes.
struct RunningMean {
  void add(const Share& share, double mean, int64_t own_samples) {
    const auto whole = static_cast<double>(share.whole_count(own_samples));
    sum += share.whole_mean(mean) * whole;
    samples += whole;
  }
  double value() const { return sum / samples; }

  double sum = 0;
  double samples = 0;
};

std::vector<Shape> input_shapes_of(const SupervisedTask& task) {
  const Tensors sample = load_sample(task.train, 0, {0});
  if (task.inputs < 1 || sample.size() < task.inputs)
    fail("a sample has {} tensors, and the network is to take {}", sample.size(), task.inputs);
  std::vector<Shape> shapes(task.inputs);
  for (size_t i = 0; i < task.inputs; ++i) shapes[i] = sample[i].shape();
  return shapes;
}

class SupervisedRun : public Task {
 public:
  SupervisedRun(const SupervisedTask& task, const Recipe& recipe, int64_t steps, RunFolder& folder)
      : task_(task),
        recipe_(recipe),
        steps_(steps),
        folder_(folder),
        optimizer_(recipe.make_optimizer(task.network.parameters())),
        model_{task.name, task.network, input_shapes_of(task)} {
    warn_of_graph_obstacle(task.name, find_graph_obstacle(model_));
    if (task.valid.size > 0)
      measure({1, task.valid.load});  // A mistake should not wait for an epoch.
    if (task.adjust_optimizer) task.adjust_optimizer(optimizer_);
    if (task.average_decay > 0) average_.emplace(task.network, task.average_decay);
  }

  SupervisedEpoch result() const {
    return {kernels::ceil_div(position.steps, steps_in_epoch()), position.steps, loss_.value(),
            valid_};
  }

  std::vector<Learner> learners() override {
    return {{task_.network, optimizer_, recipe_.make_schedule(steps_)}};
  }
  int64_t total_steps() const override { return steps_; }

  bool writes_own_report() const override { return true; }

  int64_t begin_round() override {
    const int64_t epoch = position.steps / steps_in_epoch() + 1;
    const int64_t first_batch = position.steps % steps_in_epoch();
    if (first_batch == 0) loss_ = {};
    if (task_.before_epoch) task_.before_epoch(epoch);
    BatchOrder order(task_.train.size, recipe_.batch());
    order.shuffle(recipe_.seed, epoch);
    pass_ = std::make_unique<SamplePass>(task_, task_.train, std::move(order), recipe_.seed, epoch,
                                         first_batch);
    return epoch * steps_in_epoch();
  }

  /// Its last tensor is the weight of this rank's share.
  Tensors next_batch(int64_t /*step*/) override {
    auto [tensors, share] = pass_->ahead.next().value_or(SampleBatch());
    under_way_.emplace_back(share, tensors.front().dim(0));
    tensors.push_back(Tensor::full({}, share.weight));
    return tensors;
  }

  Tensors step(const Tensors& batch) override {
    const auto [outputs, targets] = run_network({batch.begin(), batch.end() - 1});
    const Variable loss = task_.loss(outputs, targets);
    optimizer_.backward(ranks::count() > 1 ? loss * batch.back() : loss);
    optimizer_.step();
    if (average_) average_->update();
    return {loss.value()};
  }

  StepSummary count(const Tensors& results) override {
    const auto [share, samples] = under_way_.front();
    under_way_.pop_front();
    loss_.add(share, results[0].item(), samples);
    return {loss_.value(), samples * ranks::count(),
            fmt::format("epoch {}  loss {:.4g}", result().epoch, loss_.value())};
  }

  void judge() override {
    pass_.reset();
    const AveragedWeights averaged(average_);
    valid_ = measure(task_.valid);
    if (!valid_.empty() && !std::isfinite(valid_.at("loss")))
      fail("the validation loss is {}: try a lower learning rate", valid_.at("loss"));
    if (valid_.empty() || valid_.at("loss") < best_loss_) {
      if (ranks::is_leader()) save_network(folder_.path() / kModelFileName, model_);
      if (!valid_.empty()) best_loss_ = valid_.at("loss");
    }
    add_metrics();
  }

  void report_new_run() override { write_report(folder_, {"The first epoch has begun."}); }

  void report() override {
    const std::string where =
        fmt::format("After epoch {}, at step {} of {}.", result().epoch, position.steps, steps_);
    write_report(folder_, {where, position.steps == steps_});
    if (task_.after_epoch) task_.after_epoch(result());
  }

  void save(Checkpoint& checkpoint) const override {
    checkpoint.keep(
        "losses",
        NamedTensors{{"state", Tensor::from<double>({loss_.sum, loss_.samples, best_loss_}, {3})}});
    NamedTensors valid;
    for (const auto& [name, value] : valid_) valid[name] = Tensor::from<double>({value}, {});
    checkpoint.keep("valid", valid);
    if (average_) checkpoint.keep("average", average_->state());
  }

  void restore(const Checkpoint& checkpoint) override {
    const std::vector<double> state =
        checkpoint.tensors("losses")["state"].reshape({3}).to_vector<double>();
    loss_ = {state[0], state[1]};
    best_loss_ = state[2];
    for (const auto& [name, value] : checkpoint.tensors("valid")) valid_[name] = value.item();
    if (average_) average_->load_state(checkpoint.tensors("average"));
  }

 private:
  int64_t steps_in_epoch() const {
    return BatchOrder::batch_count(task_.train.size, recipe_.batch());
  }

  /// Returns the outputs and the targets.
  std::pair<Variables, Tensors> run_network(const Tensors& batch) const {
    const auto first_target =
        batch.begin() + static_cast<ptrdiff_t>(std::min(task_.inputs, batch.size()));
    return {task_.network.call({batch.begin(), first_target}), {first_target, batch.end()}};
  }

  std::map<std::string, double> measure(const SampleSet& samples) const {
    if (samples.size == 0) return {};
    std::map<std::string, Measure> measures = task_.metrics;
    measures["loss"] = task_.loss;
    const Inference inference(task_.network);
    SamplePass pass(task_, samples, {samples.size, recipe_.batch()}, recipe_.seed,
                    /*epoch=*/0, /*first=*/0);
    std::map<std::string, RunningMean> means;
    while (std::optional<SampleBatch> batch = pass.ahead.next()) {
      for (Tensor& tensor : batch->tensors) tensor = tensor.to(task_.network.device());
      const auto [outputs, targets] = run_network(batch->tensors);
      for (const auto& [name, function] : measures) {
        const Variable value = function(outputs, targets);
        if (element_count(value.shape()) != 1)
          fail("'{}' must give a single value, the mean over its batch, and gives {}", name,
               to_string(value.shape()));
        means[name].add(batch->share, value.item(), batch->tensors.front().dim(0));
      }
    }
    std::map<std::string, double> values;
    for (const auto& [name, mean] : means) values[name] = mean.value();
    return values;
  }

  void add_metrics() {
    std::string header = "epoch,steps,learning_rate,loss";
    std::string row = fmt::format("{},{},{:.6g},{:.9g}", result().epoch, position.steps,
                                  optimizer_.learning_rate(), loss_.value());
    for (const auto& [name, value] : valid_) {
      header += ",valid_" + name;
      row += fmt::format(",{:.9g}", value);
    }
    folder_.add_metrics(header, row);
  }

  const SupervisedTask& task_;
  const Recipe& recipe_;
  int64_t steps_;
  RunFolder& folder_;
  Optimizer optimizer_;
  NetworkToSave model_;
  std::optional<MovingAverage> average_;
  std::unique_ptr<SamplePass> pass_;
  std::deque<std::pair<Share, int64_t>>
      under_way_;  ///< Each step's share, and this rank's samples in it.
  RunningMean loss_;
  std::map<std::string, double> valid_;
  double best_loss_ = INFINITY;
};

void check_task(const SupervisedTask& task, const Recipe& recipe) {
  if (task.train.size < 1 || !task.train.load || !task.loss || task.valid.size < 0 ||
      (task.valid.size > 0 && !task.valid.load))
    fail("the task '{}' needs training samples, a way to load each set of samples, and a loss",
         task.name);
  if (!recipe.augmentation.is_none() || recipe.label_smoothing > 0)
    fail(
        "a recipe's augmentation and label smoothing are for classifiers: put yours in the task's "
        "load and loss");
  if (recipe.has_classifier_tools())
    fail("a recipe's class weights, sampling, average and patience are for train_classifier()");
  for (const auto& [name, metric] : task.metrics) check_metric_name(name);
}

}  // namespace

SupervisedEpoch train_supervised(const SupervisedTask& task, const Recipe& recipe,
                                 const Path& folder, RunOptions options) {
  check_task(task, recipe);
  const int64_t steps =
      recipe.total_steps(BatchOrder::batch_count(task.train.size, recipe.batch()));
  options.settings.merge(recipe.settings(steps));
  for (const char* unused : {"--augment", "--label-smoothing"}) options.settings.erase(unused);
  std::string measured = "loss";
  for (const auto& [name, metric] : task.metrics) measured += ", " + name;
  options.settings.insert({{"the model", task.name},
                           {"the training samples", std::to_string(task.train.size)},
                           {"the validation samples", std::to_string(task.valid.size)},
                           {"the metrics", measured},
                           {"the average's decay", fmt::to_string(task.average_decay)}});
  if (options.title == RunOptions().title) options.title = task.name;
  if (options.arithmetic.empty()) options.arithmetic = describe_arithmetic(task.network.device());
  RunFolder run_folder(folder, std::move(options));
  SupervisedRun run(task, recipe, steps, run_folder);
  train_task(run, run_folder);
  return run.result();
}

}  // namespace fovea
