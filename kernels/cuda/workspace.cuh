#pragma once

#include "kernels/cuda/launch.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Hands out the pieces of a workspace. With no context it only counts them, so that one function
/// can both size the workspace and use it, and the two cannot disagree.
class Workspace {
 public:
  explicit Workspace(const Context* context)
      : base_(context != nullptr ? context->workspace : nullptr) {}

  template <class T>
  T* take(int64_t count) {
    constexpr int64_t kAlignment = 64;  // In floats, as cudaMalloc aligns.
    float* piece = base_ != nullptr ? base_ + floats_ : nullptr;
    floats_ += round_up(ceil_div(count * int64_t{sizeof(T)}, sizeof(float)), kAlignment);
    return reinterpret_cast<T*>(piece);
  }

  int64_t floats() const { return floats_; }

 private:
  float* base_;
  int64_t floats_ = 0;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
