#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/targets.h"
#include "kernels/op.h"
#include "tensor/tensor.h"

namespace fovea::kernels {

/// Working memory for one thread, declared thread_local. It only grows, so it stays in that
/// core's cache and a warm step allocates nothing.
class Scratch {
 public:
  /// Earlier contents are lost.
  float* floats(int64_t count) {
    const int64_t margin = std::min(kLargestMargin, round_up(count, kWidestVector));
    if (buffer_.size() < count + 2 * margin) buffer_ = Tensor::empty({count + 2 * margin});
    return buffer_.data() + margin;
  }

 private:
  /// A core's prefetcher runs on past the end of what it reads. If another thread's scratch lay
  /// there, the two would take its lines from each other at every pass. It runs further after a
  /// long read.
  static constexpr int64_t kLargestMargin = 8192;

  Tensor buffer_;
};

}  // namespace fovea::kernels
