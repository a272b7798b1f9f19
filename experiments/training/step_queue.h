// Keeps a GPU busy. While it runs one step, the next batch is copied to it, and the results of the
// step before are read. The step itself is replayed, always on the same input tensors.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "tensor/memory/pinned.h"
#include "tensor/memory/recording.h"

namespace fovea {

using Tensors = std::vector<Tensor>;

class StepQueue {
 public:
  /// `step` takes and returns tensors on the device.
  /// `receive` gets each step's on the CPU, in order.
  StepQueue(Device device, std::function<Tensors(const Tensors&)> step,
            std::function<void(const Tensors&)> receive)
      : device_(device), step_(std::move(step)), receive_(std::move(receive)) {}
  StepQueue(const StepQueue&) = delete;
  StepQueue& operator=(const StepQueue&) = delete;
  ~StepQueue();

  /// Queues a step on tensors from the CPU. A batch of another shape starts the recording again.
  void push(const Tensors& batch);
  /// Waits for the results that are still to come.
  void finish();

 private:
  /// One step in flight.
  struct Slot {
    std::vector<Pinned> uploads;
    Tensors arrivals;  ///< On the device. The step before may still be reading the inputs.
    std::vector<Pinned> downloads;
    std::function<void()> wait;
  };

  void prepare_for(const Tensors& batch);
  void collect(Slot& slot);

  Device device_;
  std::function<Tensors(const Tensors&)> step_;
  std::function<void(const Tensors&)> receive_;
  Tensors inputs_;
  Tensors outputs_;
  std::optional<Replayed> replayed_;
  std::array<Slot, 2> slots_;
  size_t next_ = 0;
};

}  // namespace fovea
