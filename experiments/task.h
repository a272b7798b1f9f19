// Fovea has one training loop. It runs steps, replays them on a GPU, keeps the ranks together and
// saves checkpoints, and a Task tells it what to learn. docs/guides/your-own-task.md has an
// example.
#pragma once

#include "experiments/training/run_folder.h"
#include "experiments/training/step_queue.h"
#include "nn/schedule.h"

namespace fovea {

/// A network with its optimiser. A GAN has two.
struct Learner {
  Module& network;
  Optimizer& optimizer;
  Schedule schedule = nullptr;   ///< Null leaves the optimiser at its own rate.
  std::string name = "network";  ///< In the checkpoint. Each learner needs its own.
};

/// How far a run has come.
struct RunPosition {
  int64_t steps = 0;
  bool awaits_judging = false;  ///< A round has ended, but the run stopped before it was judged.
  double round_loss = 0;        ///< The sum over the round's steps so far.
  int64_t round_steps = 0;
};

struct StepSummary {
  double loss;  ///< The run stops if it is not finite.
  int64_t samples;
  std::string progress;  ///< For the progress bar.
};

/// A run is a series of rounds, such as epochs. Each is some steps, and then a judgement.
class Task {
 public:
  virtual ~Task() = default;

  virtual std::vector<Learner> learners() = 0;
  virtual int64_t total_steps() const = 0;

  /// Returns the step at which the round will end. A resumed run may begin in the middle of one.
  virtual int64_t begin_round() = 0;
  /// On the CPU. To resume to the same bits, a batch must follow from a seed and its step alone. If
  /// this throws LostImage, the run is saved before it stops.
  virtual Tensors next_batch(int64_t step) = 0;
  /// Forward, backward and update, on the batch as it is on the device. A GPU replays this, so it
  /// must read nothing back. Gradients that it leaves on the learners are dropped afterwards.
  virtual Tensors step(const Tensors& batch) = 0;
  /// Gets what each step returned, on the CPU, perhaps one step later.
  virtual StepSummary count(const Tensors& results) = 0;

  /// Work that the ranks do together after a round. After a LostImage, a resumed run calls it
  /// again.
  virtual void judge() {}
  /// Writing and printing after a round. If it fails on any rank, the run is saved before it stops.
  virtual void report() {}

  /// After each round, train_task() adds the mean loss and these values to metrics.csv, and writes
  /// the report. A task that does both itself says so.
  virtual std::map<std::string, double> metrics() const { return {}; }
  virtual bool writes_own_report() const { return false; }

  /// These two are called before and after a new run's first checkpoint.
  virtual void prepare_new_run() {}
  virtual void report_new_run() {}
  /// For the task's own state. The loop keeps that of the learners.
  virtual void save(Checkpoint& /*checkpoint*/) const {}
  virtual void restore(const Checkpoint& /*checkpoint*/) {}

  RunPosition position;  ///< The loop moves it on.
};

/// Trains in a run folder, going on from its checkpoint if it has one. A signal ends it with
/// Stopped.
void train_task(Task& task, RunFolder& folder);

/// For a program that keeps checkpoints in its own way. Any of these may be null.
struct RunCallbacks {
  std::function<bool(int64_t steps)> checkpoint_is_due = nullptr;  ///< It is asked between steps.
  /// All steps up to the task's position are then complete.
  std::function<void()> save_checkpoint = nullptr;
  std::function<void()> after_judging = nullptr;
};

/// The loop alone, from the task's position to its end.
void run_rounds(Task& task, const RunCallbacks& callbacks = {});

/// Warns, before training starts, that the saved model will have no graph.
void warn_of_graph_obstacle(std::string_view model, const std::string& obstacle);

}  // namespace fovea
