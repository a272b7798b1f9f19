// Inside a module, ops are recorded first and run a little later; see autograd/graph/recorder.h.
// No program may notice the delay, so whatever could observe it runs the deferred ops first.
#pragma once

namespace fovea {

class Tensor;

class DeferredWork {
 public:
  virtual ~DeferredWork() = default;

  /// `accessed` is the tensor whose memory is about to be read or written, or else null.
  virtual void run(const Tensor* accessed) = 0;

  /// This thread's, or null.
  static inline thread_local DeferredWork* current = nullptr;
};

inline void run_deferred_work(const Tensor* accessed = nullptr) {
  if (DeferredWork::current != nullptr) DeferredWork::current->run(accessed);
}

}  // namespace fovea
