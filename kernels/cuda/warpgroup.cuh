// The PTX instructions of Hopper's warpgroup products, wrapped as in ptx.cuh. A warpgroup is four
// neighbouring warps. Only sm_90 has them, and only a file named NAME.sm90a.cu may use them.
#pragma once

#include "kernels/cuda/ptx.cuh"

#ifndef __CUDACC__
#include "kernels/emulator/warpgroup.h"
#endif

namespace fovea::kernels {
inline namespace FOVEA_GPU {
namespace ptx {

#ifdef __CUDACC__

#define FOVEA_SUMS_4(n) "+f"(sums[n][0]), "+f"(sums[n][1]), "+f"(sums[n][2]), "+f"(sums[n][3])
#define FOVEA_SUMS_16(n) \
  FOVEA_SUMS_4(n), FOVEA_SUMS_4(n + 1), FOVEA_SUMS_4(n + 2), FOVEA_SUMS_4(n + 3)
#define FOVEA_FIRST_32                                                                         \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FOVEA_NEXT_32                                                                          \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, " \
  "%50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FOVEA_WGMMA(types, transposes_after_32, transposes_after_64)                       \
  if constexpr (kAcross == 8) {                                                            \
    asm volatile("wgmma.mma_async.sync.aligned.m64n64" types " {" FOVEA_FIRST_32           \
                 "}, %32, %33, 1, 1, 1" transposes_after_32 ";"                            \
                 : FOVEA_SUMS_16(0), FOVEA_SUMS_16(4)                                      \
                 : "l"(a), "l"(b), "n"(int{kTransposeA}), "n"(int{kTransposeB}));          \
  } else {                                                                                 \
    asm volatile("wgmma.mma_async.sync.aligned.m64n128" types " {" FOVEA_FIRST_32          \
                 ", " FOVEA_NEXT_32 "}, %64, %65, 1, 1, 1" transposes_after_64 ";"         \
                 : FOVEA_SUMS_16(0), FOVEA_SUMS_16(4), FOVEA_SUMS_16(8), FOVEA_SUMS_16(12) \
                 : "l"(a), "l"(b), "n"(int{kTransposeA}), "n"(int{kTransposeB}));          \
  }

/// Starts sums (64 x 64 or 64 x 128) += A x B, over 32 bytes of depth. Each warp holds 16 rows of
/// the sums, as a row of mma's tiles. A factor is transposed if its lines run across the depth,
/// which they cannot in tf32.
template <Precision kPrecision, bool kTransposeA, bool kTransposeB, int kAcross>
__device__ __forceinline__ void wgmma(float (&sums)[kAcross][4], uint64_t a, uint64_t b) {
  static_assert(kAcross == 8 || kAcross == 16);
  if constexpr (kPrecision == Precision::Tf32) {
    static_assert(!kTransposeA && !kTransposeB);
    FOVEA_WGMMA("k8.f32.tf32.tf32", "", "")
  } else if constexpr (kPrecision == Precision::Bf16) {
    FOVEA_WGMMA("k16.f32.bf16.bf16", ", %34, %35", ", %66, %67")
  } else {
    FOVEA_WGMMA("k16.f32.f16.f16", ", %34, %35", ", %66, %67")
  }
}

#undef FOVEA_WGMMA
#undef FOVEA_NEXT_32
#undef FOVEA_FIRST_32
#undef FOVEA_SUMS_16

/// Comes before each group of wgmmas, and hands them the registers of their sums.
__device__ __forceinline__ void begin_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all but the newest groups. Until then their sums and factors must be left alone.
template <int kGroupsLeft>
__device__ __forceinline__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kGroupsLeft) : "memory");
}

/// The compiler cannot tell that a wait changes the sums. This keeps their uses on its own side.
template <int kAcross>
__device__ __forceinline__ void pin(float (&sums)[kAcross][4]) {
#pragma unroll
  for (int n = 0; n < kAcross; ++n) asm volatile("" : FOVEA_SUMS_4(n)::"memory");
}

#undef FOVEA_SUMS_4

/// wgmma reads shared memory by a path of its own, the async proxy. It sees what this thread has
/// written only after this fence, and a barrier.
__device__ __forceinline__ void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// A barrier for one warpgroup, in a block that has one for each threadIdx.y. Number 0 is the
/// block's.
__device__ __forceinline__ void sync_warpgroup() {
  asm volatile("bar.sync %0, 128;" ::"r"(threadIdx.y + 1) : "memory");
}

#else

template <Precision kPrecision, bool kTransposeA, bool kTransposeB, int kAcross>
void wgmma(float (&sums)[kAcross][4], uint64_t a, uint64_t b) {
  emulator::wgmma(kPrecision, 8 * kAcross, &sums[0][0], {a, kTransposeA}, {b, kTransposeB});
}

template <int kGroupsLeft>
void wait_for_products() {
  emulator::wait_for_products(kGroupsLeft);
}

template <int kAcross>
void pin(float (& /*sums*/)[kAcross][4]) {}

using emulator::begin_products;
using emulator::commit_products;
using emulator::fence_async_proxy;
using emulator::shared_address;
using emulator::sync_warpgroup;

#endif

/// Tells wgmma of a factor in shared memory. It has lines of 128 bytes, with chunk c of line l at
/// c ^ (l % 8), in a tile that is aligned to 1024 bytes. A transposed factor that is wider than one
/// line goes on in another panel of lines, `panel_bytes` further.
__device__ __forceinline__ uint64_t describe_factor(const uint4* first, unsigned panel_bytes) {
  constexpr uint64_t kEightLines = 1024;
  constexpr uint64_t kSwizzle128 = 1;
  return (shared_address(first) & 0x3FFFF) >> 4 | uint64_t{panel_bytes >> 4} << 16 |
         kEightLines >> 4 << 32 | kSwizzle128 << 62;
}

}  // namespace ptx
}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
