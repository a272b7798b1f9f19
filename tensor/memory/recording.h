// A device's work, noted once and then queued again with a single call: a CUDA graph on a GPU.
//
// A replay runs the same kernels with the same arguments on the same memory, and no host code. So
// whatever changes from step to step must live in a tensor.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "tensor/memory/allocator.h"
#include "tensor/tensor.h"

namespace fovea {

class Recording {
 public:
  /// Calls `step`, whose work on the device is noted and not run.
  Recording(Device device, const std::function<void()>& step);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  void replay();

  // For Tensor and the devices.
  static Recording* active();
  static void forbid(std::string_view action);
  void note(const Tensor& tensor, void* block, bool is_written);
  void before_each_replay(std::function<void()> action) { preludes_.push_back(std::move(action)); }

  /// `action` runs before a recording begins. It is for work that is done on a device's first use,
  /// and cannot be recorded.
  static void set_preparation(void (*action)(Device));

 private:
  struct Outside {
    Tensor tensor;
    int writes = 0;
  };

  Device device_;
  BlockPool pool_;
  /// Tensors from before the recording. They must outlive it, and their versions must move on.
  std::map<void*, Outside> outside_;
  std::vector<std::function<void()>> preludes_;
  std::function<void()> queue_work_;
};

/// A step that is replayed where that helps. The first call runs it, which also warms up whatever
/// it makes on first use. The second records it, and that and all later calls replay it. On the
/// CPU, or with replay switched off, every call just runs it.
class Replayed {
 public:
  Replayed(Device device, std::function<void()> step) : device_(device), step_(std::move(step)) {}

  void operator()();

 private:
  Device device_;
  std::function<void()> step_;
  bool is_warm_ = false;
  std::shared_ptr<Recording> recording_;
};

void set_replay(bool enabled);

}  // namespace fovea
