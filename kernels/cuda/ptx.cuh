// One thin wrapper for each PTX instruction that the tensor-core kernels use. Under nvcc it is the
// instruction, and otherwise the emulator's model of it.
//
// In these instructions a warp is 8 groups of 4 lanes: lane = 4 * group + member.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/runtime/precision.h"

#ifndef __CUDACC__
#include "kernels/emulator/tensor_cores.h"
#endif

#ifndef __CUDACC__
#define FOVEA_HAS_SM80 (::fovea::kernels::emulator::architecture() >= 80)
#elif __CUDA_ARCH__ >= 800
#define FOVEA_HAS_SM80 true
#else
#define FOVEA_HAS_SM80 false
#endif

namespace fovea::kernels {
inline namespace FOVEA_GPU {
namespace ptx {

#ifdef __CUDACC__

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// sums (16 x 8) += A (16 rows of 32 bytes) x B (8 columns of 32 bytes). A lane holds 4 bytes in
/// each register, from byte 4 * member on:
///   a[0], a[1]  rows group and group + 8;   a[2], a[3]  the same rows, 16 bytes further
///   b[0]        column group;               b[1]        the same column, 16 bytes further
///   sums        columns 2 * member and the next, of row group and then of row group + 8
template <Precision kPrecision>
__device__ __forceinline__ void mma(float (&sums)[4], const unsigned (&a)[4], unsigned b0,
                                    unsigned b1) {
#define FOVEA_MMA(shape_and_types)                                                \
  asm volatile("mma.sync.aligned." shape_and_types                                \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#if FOVEA_HAS_SM80
  if constexpr (kPrecision == Precision::Tf32) FOVEA_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
  if constexpr (kPrecision == Precision::Bf16) FOVEA_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
  if constexpr (kPrecision == Precision::Fp16) FOVEA_MMA("m16n8k16.row.col.f32.f16.f16.f32");
#else
  __trap();
#endif
#undef FOVEA_MMA
}

/// Half of that depth in fp16, which is all that sm_75 has.
__device__ __forceinline__ void mma_half_depth(float (&sums)[4], unsigned a0, unsigned a1,
                                               unsigned b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, "
      "%2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a0), "r"(a1), "r"(b));
}

/// Loads four matrices of 8 x 8 16-bit values from shared memory. Lanes 8i to 8i + 7 each point to
/// a row of matrix i. In registers[i], a lane gets values 2 * member and the next of row `group`,
/// or, if transposed, of column `group`.
template <bool kTransposed>
__device__ __forceinline__ void load_matrices(unsigned (&registers)[4], const uint4* row) {
#define FOVEA_LDMATRIX(variant)                                                                 \
  asm volatile("ldmatrix.sync.aligned." variant ".shared.b16 {%0, %1, %2, %3}, [%4];"           \
               : "=r"(registers[0]), "=r"(registers[1]), "=r"(registers[2]), "=r"(registers[3]) \
               : "r"(shared_address(row))                                                       \
               : "memory")
  if constexpr (kTransposed) FOVEA_LDMATRIX("x4.trans.m8n8");
  if constexpr (!kTransposed) FOVEA_LDMATRIX("x4.m8n8");
#undef FOVEA_LDMATRIX
}

/// Starts a copy of 16 bytes from global to shared memory, or of zeros if the source is not
/// present. Its address is then not used.
__device__ __forceinline__ void copy_async(uint4* to, const uint4* from, bool is_present) {
#if FOVEA_HAS_SM80
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
               "l"(from), "r"(is_present ? 16 : 0)
               : "memory");
#endif
}

/// Makes one group of this thread's copies since the last commit.
__device__ __forceinline__ void commit_copies() {
#if FOVEA_HAS_SM80
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but this thread's newest groups. Other threads' copies take a barrier as well.
template <int kGroupsLeft>
__device__ __forceinline__ void wait_for_copies() {
#if FOVEA_HAS_SM80
  asm volatile("cp.async.wait_group %0;" ::"n"(kGroupsLeft) : "memory");
#endif
}

/// Left to itself, mma would cut off the last bits, and so pull every product towards zero.
__device__ __forceinline__ unsigned round_to_tf32(unsigned bits) {
#if FOVEA_HAS_SM80
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
  return bits;
}

#else

template <Precision kPrecision>
void mma(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  const unsigned b[] = {b0, b1};
  emulator::mma(kPrecision, 2, sums, a, b);
}

inline void mma_half_depth(float (&sums)[4], unsigned a0, unsigned a1, unsigned b) {
  const unsigned a[] = {a0, a1};
  emulator::mma(Precision::Fp16, 1, sums, a, &b);
}

template <bool kTransposed>
void load_matrices(unsigned (&registers)[4], const uint4* row) {
  emulator::load_matrices(row, kTransposed, registers);
}

template <int kGroupsLeft>
void wait_for_copies() {
  emulator::wait_for_copies(kGroupsLeft);
}

using emulator::commit_copies;
using emulator::copy_async;
using emulator::round_to_tf32;

#endif

/// mma() on any card that has the precision.
template <Precision kPrecision>
__device__ __forceinline__ void multiply_add(float (&sums)[4], const unsigned (&a)[4], unsigned b0,
                                             unsigned b1) {
  if (kPrecision != Precision::Fp16 || FOVEA_HAS_SM80) return mma<kPrecision>(sums, a, b0, b1);
  mma_half_depth(sums, a[0], a[1], b0);
  mma_half_depth(sums, a[2], a[3], b1);
}

}  // namespace ptx
}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
