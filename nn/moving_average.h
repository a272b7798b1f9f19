#pragma once

#include <optional>

#include "nn/module.h"

namespace fovea {

/// An exponential moving average of a network's parameters and buffers. It smooths out the noise of
/// the last steps, and often judges better than the network itself.
class MovingAverage {
 public:
  /// It starts at the network's present values, so make it after `network.to(device)`. Each update
  /// keeps `decay` of the average.
  MovingAverage(const Module& network, double decay);

  /// Call it after each step of the optimiser. It can be part of a replayed step.
  void update();
  /// Exchanges the network's values with the average. Calling it again changes them back.
  void swap();

  /// For a checkpoint. These are the average's own tensors.
  const NamedTensors& state() const { return average_; }
  void load_state(const NamedTensors& state);

 private:
  /// Without dropout's counters, and with a tied parameter only once.
  NamedTensors network_tensors() const;

  const Module& network_;
  double decay_;
  NamedTensors average_;
};

/// While it lives, the network has the average's values, if there is an average.
class AveragedWeights {
 public:
  explicit AveragedWeights(std::optional<MovingAverage>& average) : average_(average) { swap(); }
  AveragedWeights(const AveragedWeights&) = delete;
  AveragedWeights& operator=(const AveragedWeights&) = delete;
  ~AveragedWeights() { swap(); }

 private:
  void swap() {
    if (average_) average_->swap();
  }

  std::optional<MovingAverage>& average_;
};

}  // namespace fovea
