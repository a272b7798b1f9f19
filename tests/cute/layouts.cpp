// Runs the emulator's mma and ldmatrix on registers that are filled, and read, by CuTe's layouts.
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>

#include <cstdio>
#include <cstring>

#include "kernels/emulator/intrinsics.h"
#include "kernels/emulator/tensor_cores.h"

namespace {

namespace emulator = fovea::kernels::emulator;
using fovea::Precision;

int wrong_values = 0;

void run_warp(void (*lane_main)(const void*)) {
  emulator::run_grid({1, 32, 512, lane_main, nullptr, 0});
}

// Two matrices of small integers, with no symmetry that could hide a mix-up.
int a_at(int row, int k) { return (row * 7 + k * k * 3 + row * k) % 11 - 5; }
int b_at(int column, int k) { return (column * column * 5 + k * 3 + column * k * 2) % 13 - 6; }

/// A layout takes (lane, value) to an index that runs down the columns of the matrix.
template <class Value, class Layout>
void fill(uint32_t* registers, Layout layout, int rows, int (*value_at)(int, int)) {
  for (int v = 0; v < cute::size<1>(layout); ++v) {
    const int index = layout(emulator::lane_index(), v);
    const Value value(static_cast<float>(value_at(index % rows, index / rows)));
    std::memcpy(reinterpret_cast<char*>(registers) + v * sizeof(Value), &value, sizeof(Value));
  }
}

template <class Instruction, Precision kPrecision, int kHalves>
void check_mma(const void* /*arguments*/) {
  using Traits = cute::MMA_Traits<Instruction>;
  uint32_t a[4] = {};
  uint32_t b[2] = {};
  fill<typename Traits::ValTypeA>(a, typename Traits::ALayout(), 16, a_at);
  fill<typename Traits::ValTypeB>(b, typename Traits::BLayout(), 8, b_at);
  float sums[4] = {1, 2, 3, 4};
  emulator::mma(kPrecision, kHalves, sums, a, b);
  for (int v = 0; v < 4; ++v) {
    const int index = typename Traits::CLayout()(emulator::lane_index(), v);
    int expected = v + 1;
    for (int k = 0; k < cute::size<2>(typename Traits::Shape_MNK()); ++k)
      expected += a_at(index % 16, k) * b_at(index / 16, k);
    if (sums[v] != static_cast<float>(expected)) ++wrong_values;
  }
}

/// These layouts count bits. Each 16-bit value is its own place in them.
template <class Instruction, bool kTransposed>
void check_ldmatrix(const void* /*arguments*/) {
  using Traits = cute::Copy_Traits<Instruction>;
  const int lane = emulator::lane_index();
  auto* row = static_cast<uint16_t*>(emulator::shared_memory_base()) + (31 - lane) * 8;
  for (int v = 0; v < 8; ++v) row[v] = typename Traits::SrcLayout()(lane, 16 * v) / 16;
  emulator::sync_block({});
  uint32_t registers[4];
  emulator::load_matrices(row, kTransposed, registers);
  for (int v = 0; v < 8; ++v) {
    const int value = registers[v / 2] >> (v % 2 * 16) & 0xFFFF;
    if (value != typename Traits::DstLayout()(lane, 16 * v) / 16) ++wrong_values;
  }
}

}  // namespace

int main() {
  emulator::settings().card = emulator::card_named("sm_80");
  emulator::settings().watch = false;  // This file is compiled without the hooks that see writes.
  run_warp(check_mma<cute::SM80_16x8x8_F32TF32TF32F32_TN, Precision::Tf32, 2>);
  run_warp(check_mma<cute::SM80_16x8x16_F32BF16BF16F32_TN, Precision::Bf16, 2>);
  run_warp(check_mma<cute::SM80_16x8x16_F32F16F16F32_TN, Precision::Fp16, 2>);
  run_warp(check_mma<cute::SM75_16x8x8_F32F16F16F32_TN, Precision::Fp16, 1>);
  run_warp(check_ldmatrix<cute::SM75_U32x4_LDSM_N, false>);
  run_warp(check_ldmatrix<cute::SM75_U16x8_LDSM_T, true>);
  std::printf("%d values differ from CuTe's layouts\n", wrong_values);
  if (wrong_values > 0) return 1;

  run_warp(check_ldmatrix<cute::SM75_U16x8_LDSM_T, false>);  // A wrong one must be noticed.
  return wrong_values > 0 ? 0 : 1;
}
