#pragma once

#include <cstdint>

#include "tensor/tensor.h"

namespace fovea::kernels {

/// Working memory for one thread, declared thread_local. It only grows, so it stays in that
/// core's cache and a warm step allocates nothing.
class Scratch {
 public:
  /// Earlier contents are lost.
  float* floats(int64_t count) {
    if (buffer_.size() < count + 2 * kMargin) buffer_ = Tensor::empty({count + 2 * kMargin});
    return buffer_.data() + kMargin;
  }

 private:
  /// A core's prefetcher runs on past the end of what it reads. If another thread's scratch lay
  /// there, the two would take its lines from each other at every pass.
  static constexpr int64_t kMargin = 8192;

  Tensor buffer_;
};

}  // namespace fovea::kernels
