// Each wrapper beside CuTe's, between the same loads and stores. compare_ptx.py reads the PTX.
#include <cute/arch/copy_sm75.hpp>
#include <cute/arch/copy_sm80.hpp>
#include <cute/arch/mma_sm75.hpp>
#include <cute/arch/mma_sm80.hpp>

#include "kernels/cuda/ptx.cuh"

namespace ptx = fovea::kernels::ptx;
using fovea::Precision;

// Every value has an address of its own, by which the script follows it.
#define KERNEL(name, ...)                                                             \
  extern "C" __global__ void name(volatile unsigned* words, volatile float* floats) { \
    __shared__ uint4 row[1];                                                          \
    unsigned a[4] = {words[0], words[1], words[2], words[3]};                         \
    [[maybe_unused]] const unsigned b[2] = {words[4], words[5]};                      \
    float d[4] = {floats[10], floats[11], floats[12], floats[13]};                    \
    [[maybe_unused]] const auto* global = (const uint4*)words;                        \
    [[maybe_unused]] auto& shared = reinterpret_cast<cute::uint128_t&>(row[0]);       \
    __VA_ARGS__;                                                                      \
    for (int i = 0; i < 4; ++i) words[20 + i] = a[i];                                 \
    for (int i = 0; i < 4; ++i) floats[30 + i] = d[i];                                \
  }

#define MMA(name, precision, Instruction)                                                          \
  KERNEL(fovea_##name, ptx::mma<Precision::precision>(d, a, b[0], b[1]))                           \
  KERNEL(cute_##name, cute::Instruction::fma(d[0], d[1], d[2], d[3], a[0], a[1], a[2], a[3], b[0], \
                                             b[1], d[0], d[1], d[2], d[3]))

MMA(tf32, Tf32, SM80_16x8x8_F32TF32TF32F32_TN)
MMA(bf16, Bf16, SM80_16x8x16_F32BF16BF16F32_TN)
MMA(fp16, Fp16, SM80_16x8x16_F32F16F16F32_TN)

KERNEL(fovea_half_depth, ptx::mma_half_depth(d, a[0], a[1], b[0]))
KERNEL(cute_half_depth, cute::SM75_16x8x8_F32F16F16F32_TN::fma(d[0], d[1], d[2], d[3], a[0], a[1],
                                                               b[0], d[0], d[1], d[2], d[3]))

KERNEL(fovea_ldmatrix, ptx::load_matrices<false>(a, row))
KERNEL(cute_ldmatrix, cute::SM75_U32x4_LDSM_N::copy(shared, a[0], a[1], a[2], a[3]))

KERNEL(fovea_ldmatrix_transposed, ptx::load_matrices<true>(a, row))
KERNEL(cute_ldmatrix_transposed, cute::SM75_U16x8_LDSM_T::copy(shared, a[0], a[1], a[2], a[3]))

KERNEL(fovea_cp_async, ptx::copy_async(row, global, true); ptx::copy_async(row, global, false);
       ptx::commit_copies(); ptx::wait_for_copies<1>())
KERNEL(cute_cp_async, using Copy = cute::SM80_CP_ASYNC_CACHEGLOBAL_ZFILL<uint4>;
       Copy::copy(*global, row[0], true); Copy::copy(*global, row[0], false);
       cute::cp_async_fence(); cute::cp_async_wait<1>())
