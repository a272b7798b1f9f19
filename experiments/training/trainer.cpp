// The training loop. Start at Trainer::run().
#include <cmath>
#include <set>

#include "data/loading/batches.h"
#include "experiments/report/run_report.h"
#include "experiments/task.h"
#include "nn/training/gradient_averager.h"

namespace fovea {
namespace {

class Trainer {
 public:
  Trainer(Task& task, const RunCallbacks& callbacks)
      : task_(task),
        callbacks_(callbacks),
        learners_(task.learners()),
        first_step_(task.position.steps),
        progress_(task.total_steps() - first_step_) {}

  void run() {
    for (const Learner& learner : learners_) copy_from_leader(learner.network);
    if (task_.position.awaits_judging) judge();
    while (task_.position.steps < task_.total_steps()) {
      train_round();
      judge();
    }
  }

 private:
  void train_round() {
    const int64_t end = std::min(task_.begin_round(), task_.total_steps());
    if (end <= task_.position.steps)
      fail("a round must end after step {}, not at {}", task_.position.steps, end);
    parameters_.clear();
    for (const Learner& learner : learners_) {
      for (const Variable& parameter : learner.network.parameters())
        parameters_.push_back(parameter);
    }
    // One for each round, so that judging can have the memory that a recorded step holds.
    StepQueue queue(learners_.front().network.device(), std::bind_front(&Trainer::step, this),
                    std::bind_front(&Trainer::count, this));
    for (int64_t step = task_.position.steps; step < end; ++step) {
      if (callbacks_.checkpoint_is_due && callbacks_.checkpoint_is_due(step) && step > first_step_)
        save_after(queue);
      for (const Learner& learner : learners_) {
        if (learner.schedule) learner.optimizer.set_learning_rate(learner.schedule(step));
      }
      queue.push(next_batch(step, queue));
    }
    queue.finish();
    progress_.clear();
  }

  /// A generator's backward pass also reaches the discriminator, whose next update must not see
  /// that.
  Tensors step(const Tensors& batch) {
    Tensors results = task_.step(batch);
    for (Variable& parameter : parameters_) parameter.clear_grad();
    return results;
  }

  Tensors next_batch(int64_t step, StepQueue& queue) {
    try {
      return task_.next_batch(step);
    } catch (const LostImage&) {
      save_after(queue);
      throw;
    }
  }

  void count(const Tensors& results) {
    task_.position.steps += 1;
    const auto [loss, samples, text] = task_.count(results);
    if (!std::isfinite(loss))
      fail("the loss became {} at step {}: try a lower learning rate, or --find-nan", loss,
           task_.position.steps);
    task_.position.round_loss += loss;
    task_.position.round_steps += 1;
    progress_.advance(samples, text);
  }

  void judge() {
    for (const Learner& learner : learners_) {
      check_weights_are_finite(learner.network, task_.position.steps);
      copy_buffers_from_leader(
          learner.network);  // So that all ranks judge the model that is saved.
    }
    task_.position.awaits_judging = true;
    try {
      task_.judge();
    } catch (const LostImage&) {
      save();
      throw;
    }
    const auto report = [this] {
      if (callbacks_.after_judging) callbacks_.after_judging();
      task_.position = {task_.position.steps};
      task_.report();
    };
    save_if_it_fails(report, [this] { save(); });
  }

  void save_after(StepQueue& queue) {
    queue.finish();
    save();
  }

  void save() const {
    if (callbacks_.save_checkpoint) callbacks_.save_checkpoint();
  }

  Task& task_;
  const RunCallbacks& callbacks_;
  std::vector<Learner> learners_;
  Variables parameters_;
  int64_t first_step_;
  Progress progress_;
};

std::string optimizer_name(const Learner& learner) {
  return learner.name == "network" ? "optimizer" : learner.name + "_optimizer";
}

Checkpoint checkpoint_of(Task& task) {
  Checkpoint checkpoint;
  checkpoint.steps = task.position.steps;
  for (const Learner& learner : task.learners()) {
    checkpoint.keep(learner.name, learner.network);
    checkpoint.keep(optimizer_name(learner), learner.optimizer);
  }
  if (task.position.awaits_judging) {
    const double rate = task.learners().front().optimizer.learning_rate();
    checkpoint.keep("unjudged", NamedTensors{{"rate", Tensor::from<double>({rate}, {})}});
  }
  if (!task.writes_own_report()) {
    const std::vector<double> round{task.position.round_loss,
                                    static_cast<double>(task.position.round_steps)};
    checkpoint.keep("round", NamedTensors{{"loss_and_steps", Tensor::from(round, {2})}});
  }
  task.save(checkpoint);
  return checkpoint;
}

void resume_from(const Checkpoint& checkpoint, Task& task) {
  for (const Learner& learner : task.learners()) {
    checkpoint.restore(learner.name, learner.network);
    checkpoint.restore(optimizer_name(learner), learner.optimizer);
  }
  const NamedTensors unjudged = checkpoint.tensors("unjudged");
  task.position = {checkpoint.steps, unjudged.contains("rate")};
  if (task.position.awaits_judging)
    task.learners().front().optimizer.set_learning_rate(unjudged.at("rate").item());
  for (const auto& [name, tensor] : checkpoint.tensors("round")) {
    const std::vector<double> round = tensor.reshape({2}).to_vector<double>();
    task.position.round_loss = round[0];
    task.position.round_steps = static_cast<int64_t>(round[1]);
  }
  task.restore(checkpoint);
}

void check_learners(Task& task) {
  std::set<std::string> names{"round", "unjudged"};
  for (const Learner& learner : task.learners()) {
    if (!names.insert(learner.name).second || !names.insert(optimizer_name(learner)).second)
      fail("each learner needs a name of its own for the checkpoint, and '{}' is taken",
           learner.name);
  }
  if (task.learners().empty()) fail("a task needs a network to train");
}

/// The row and the report of a task that writes none itself.
void report_round(Task& task, RunFolder& folder) {
  const auto& [steps, awaits_judging, loss, round_steps] = task.position;
  std::string header = "steps,learning_rate,loss";
  std::string row =
      fmt::format("{},{:.6g},{:.9g}", steps, task.learners().front().optimizer.learning_rate(),
                  loss / static_cast<double>(round_steps));
  for (const auto& [name, value] : task.metrics()) {
    check_metric_name(name);
    header += "," + name;
    row += fmt::format(",{:.9g}", value);
  }
  folder.add_metrics(header, row);
  task.position = {steps};  // The row is there, even if the report fails.
  write_report(folder, {fmt::format("At step {} of {}.", steps, task.total_steps()),
                        steps == task.total_steps()});
}

}  // namespace

void run_rounds(Task& task, const RunCallbacks& callbacks) {
  check_learners(task);
  Trainer(task, callbacks).run();
}

void train_task(Task& task, RunFolder& folder) {
  check_learners(task);
  const auto after_judging = [&] {
    if (!task.writes_own_report()) report_round(task, folder);
  };
  const auto save = [&] { folder.save(checkpoint_of(task)); };
  if (const std::optional<Checkpoint> checkpoint = folder.take_checkpoint()) {
    resume_from(*checkpoint, task);
  } else {
    for (const Learner& learner : task.learners()) copy_from_leader(learner.network);
    task.prepare_new_run();
    save();
    task.report_new_run();
  }
  if (task.position.steps == task.total_steps() && !task.position.awaits_judging) return;
  run_rounds(task, {std::bind_front(&RunFolder::checkpoint_is_due, &folder), save, after_judging});
  save();
}

void warn_of_graph_obstacle(std::string_view model, const std::string& obstacle) {
  if (obstacle.empty() || !ranks::is_leader()) return;
  warn(
      "{} cannot be written down as a graph, because {}. It will train, but the saved model will "
      "hold only weights, "
      "which this program can load with load_weights(), and the fovea command cannot",
      model, obstacle);
}

}  // namespace fovea
