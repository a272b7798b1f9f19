// The part of the CUDA language that Fovea's kernels use, as plain C++.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/emulator/intrinsics.h"

#ifndef FOVEA_HAS_HOOKS  // CMake's fovea_add_emulated() defines it.
#define FOVEA_HAS_HOOKS false
#endif

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's own names.
#define __global__
#define __device__
#define __host__
#define __launch_bounds__(...)
#define __grid_constant__
#define __forceinline__ inline
#define atomicAdd ::fovea::kernels::emulator::atomic_add
#define atomicOr ::fovea::kernels::emulator::atomic_or

#define threadIdx (::fovea::kernels::emulator::thread_index())
#define blockIdx (::fovea::kernels::emulator::block_index())
#define blockDim (::fovea::kernels::emulator::block_size())
#define gridDim (::fovea::kernels::emulator::grid_size())

#define FOVEA_CALL_SITE (::fovea::kernels::emulator::CallSite{__FILE__, __LINE__})
#define __syncthreads() ::fovea::kernels::emulator::sync_block(FOVEA_CALL_SITE)
#define __syncwarp() \
  ::fovea::kernels::emulator::sync_warp(::fovea::kernels::emulator::kFullWarp, FOVEA_CALL_SITE)
#define __shfl_sync(mask, value, lane) \
  ::fovea::kernels::emulator::shuffle(mask, value, lane, FOVEA_CALL_SITE)
#define __shfl_xor_sync(mask, value, bits) \
  __shfl_sync(mask, value, ::fovea::kernels::emulator::lane_index() ^ (bits))

namespace fovea::kernels {
inline namespace emu {

using std::isfinite;
using std::isnan;
using dim3 = emulator::Dim3;

struct alignas(8) float2 {
  float x, y;
};

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }

struct alignas(16) float4 {
  float x, y, z, w;
};
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

template <class T>
T min(T a, T b) {
  return b < a ? b : a;
}

}  // namespace emu

namespace emulator {

template <class T>
T shuffle(unsigned mask, T value, int lane, CallSite site) {
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const uint64_t received = exchange(mask, std::bit_cast<Bits>(value), lane % kWarpSize, site);
  return std::bit_cast<T>(static_cast<Bits>(received));
}

}  // namespace emulator
}  // namespace fovea::kernels
