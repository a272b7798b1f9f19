#pragma once

#include <deque>

#include "data/loading/resident_images.h"
#include "experiments/fit.h"
#include "experiments/objective.h"
#include "experiments/task.h"

namespace fovea {

/// The Objective of any task on labelled images, in epochs, each judged on the validation split.
class ClassifierTask : public Task {
 public:
  /// It keeps references to all of these.
  ClassifierTask(Module& network, Optimizer& optimizer, const Dataset& data,
                 const Preprocessing& preprocessing, FitOptions options);

  std::vector<Learner> learners() override { return {{network_, optimizer_, options_.schedule}}; }
  int64_t total_steps() const override { return options_.steps; }
  int64_t begin_round() override;
  Tensors next_batch(int64_t step) override;
  Tensors step(const Tensors& batch) override;
  StepSummary count(const Tensors& results) override;
  void judge() override;
  void report() override;
  bool writes_own_report() const override { return true; }

  /// The epoch so far.
  EpochResult result() const;

 protected:
  /// A subclass may train just the head, on features.
  virtual Module& trained_part() { return network_; }
  virtual const Dataset& trained_data() { return data_; }

  int64_t steps_in_epoch() const;

  EpochResult epoch;

 private:
  void tend_whitening();

  Module& network_;
  Optimizer& optimizer_;
  const Dataset& data_;
  const Preprocessing& preprocessing_;
  FitOptions options_;
  Objective objective_;
  std::optional<ResidentImages> resident_;
  std::optional<Loader> loader_;
  std::deque<Batch> under_way_;  ///< Without their images.
  Stopwatch stopwatch_;
  int64_t first_step_ = 0;  ///< Of the round.
};

}  // namespace fovea
