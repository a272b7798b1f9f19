// Neighbouring values that a thread moves with one access. Kernels that are bound by memory are
// written once for any width: 1 is their plain rung, and 4 has 16-byte accesses.
#pragma once

#include "kernels/cuda/launch.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

template <int kWidth, class T = float>
struct alignas(kWidth * sizeof(T)) Pack {
  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }

  __device__ void store(const OutputView<T>& out, int64_t index) const {
    Pack total = *this;
    if (out.accumulate) total += load(out.data + index);
    total.store(out.data + index);
  }

  __device__ Pack& operator+=(const Pack& other) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] += other.values[i];
    return *this;
  }

  __device__ T& operator[](int i) { return values[i]; }
  __device__ T operator[](int i) const { return values[i]; }

  T values[kWidth];
};

constexpr const char* rung_name(int width) { return width == 1 ? "plain" : "vectors"; }
constexpr int rung_number(int width) { return width == 1 ? 1 : 2; }

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
