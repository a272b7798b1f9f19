// The training loop. Start at Trainer::run().
#include <cmath>

#include "data/loading/batches.h"
#include "experiments/task.h"
#include "nn/training/gradient_averager.h"

namespace fovea {
namespace {

class Trainer {
 public:
  Trainer(Task& task, const Checkpointing& checkpointing)
      : task_(task),
        checkpointing_(checkpointing),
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
    // One for each round, so that judging can have the memory that a recorded step holds.
    StepQueue queue(learners_.front().network.device(), std::bind_front(&Task::step, &task_),
                    std::bind_front(&Trainer::count, this));
    for (int64_t step = task_.position.steps; step < end; ++step) {
      if (checkpointing_.is_due && checkpointing_.is_due(step) && step > first_step_)
        save_after(queue);
      for (const Learner& learner : learners_) {
        if (learner.schedule) learner.optimizer.set_learning_rate(learner.schedule(step));
      }
      queue.push(next_batch(queue));
    }
    queue.finish();
    progress_.clear();
  }

  Tensors next_batch(StepQueue& queue) {
    try {
      return task_.next_batch();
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
    task_.position.awaits_judging = false;
    save_if_it_fails([this] { task_.report(); }, [this] { save(); });
  }

  void save_after(StepQueue& queue) {
    queue.finish();
    save();
  }

  void save() const {
    if (checkpointing_.save) checkpointing_.save();
  }

  Task& task_;
  const Checkpointing& checkpointing_;
  std::vector<Learner> learners_;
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
  task.restore(checkpoint);
}

}  // namespace

void run_rounds(Task& task, const Checkpointing& checkpointing) {
  if (task.learners().empty()) fail("a task needs a network to train");
  Trainer(task, checkpointing).run();
}

void train_task(Task& task, RunFolder& folder) {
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
  run_rounds(task, {std::bind_front(&RunFolder::checkpoint_is_due, &folder), save});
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
