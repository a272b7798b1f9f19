// Runs the emulator's mma, ldmatrix and wgmma on registers and tiles that are filled, and read, by
// CuTe's layouts.
#include <cute/tensor.hpp>
// The rest need that one first.
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>

#include <cstdio>
#include <cstring>

#include "kernels/emulator/intrinsics.h"
#include "kernels/emulator/tensor_cores.h"
#include "kernels/emulator/warpgroup.h"

uint64_t fovea_descriptor(const void* tile, unsigned panel_bytes);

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

namespace gmma = cute::GMMA;
using Value = cute::bfloat16_t;

/// A tile of 64 steps of depth, in CuTe's layout for the 128-byte swizzle. Across the depth, each
/// 64 places have all their depth before the next 64, as TMA's boxes leave them.
template <gmma::Major kMajor, int kPlaces>
auto tile_at(void* memory) {
  const auto shape = cute::Shape<cute::Int<kPlaces>, cute::_64>();
  const auto start = cute::make_smem_ptr(static_cast<Value*>(memory));
  if constexpr (kMajor == gmma::Major::K) {
    return cute::make_tensor(start, cute::tile_to_shape(gmma::Layout_K_SW128_Atom<Value>(), shape));
  } else {
    return cute::make_tensor(start, cute::tile_to_shape(gmma::Layout_MN_SW128_Atom<Value>(), shape,
                                                        cute::Step<cute::_2, cute::_1>()));
  }
}

/// Fills the tile, and returns Fovea's descriptor of it once that has been compared with CuTe's.
template <gmma::Major kMajor, int kPlaces>
uint64_t fill_and_describe(void* memory, int (*value_at)(int, int)) {
  auto tile = tile_at<kMajor, kPlaces>(memory);
  const uint64_t ours = fovea_descriptor(memory, 8192);
  if (emulator::thread_index().x > 0) return ours;
  for (int place = 0; place < kPlaces; ++place) {
    for (int k = 0; k < 16; ++k) tile(place, k) = Value(static_cast<float>(value_at(place, k)));
  }
  cute::GmmaDescriptor theirs = gmma::make_gmma_desc<kMajor>(
      cute::local_tile(tile, cute::Shape<cute::Int<kPlaces>, cute::_16>(), cute::make_coord(0, 0)));
  theirs.bitfield.start_address_ =
      emulator::shared_address(memory) >> 4;  // CuTe has none on the host.
  if (kMajor == gmma::Major::K || kPlaces == 64)
    theirs.bitfield.leading_byte_offset_ = 8192 >> 4;  // Unused.
  if (ours != theirs.desc_) ++wrong_values;
  return ours;
}

template <gmma::Major kMajorA, gmma::Major kMajorB, bool kIsMistaken = false>
void check_wgmma(const void* /*arguments*/) {
  auto* shared = static_cast<std::byte*>(emulator::shared_memory_base());
  const uint64_t a = fill_and_describe<kMajorA, 64>(shared, a_at);
  const uint64_t b = fill_and_describe<kMajorB, 128>(shared + 8192, b_at);
  emulator::sync_block({});
  float sums[64] = {};
  emulator::begin_products();
  emulator::wgmma(Precision::Bf16, 128, sums, {a, kMajorA == gmma::Major::MN},
                  {b, (kMajorB == gmma::Major::MN) != kIsMistaken});
  emulator::commit_products();
  emulator::wait_for_products(0);
  for (int v = 0; v < 64; ++v) {
    const int index = gmma::CLayout_64x128()(emulator::thread_index().x, v);
    int expected = 0;
    for (int k = 0; k < 16; ++k) expected += a_at(index % 64, k) * b_at(index / 64, k);
    if (sums[v] != static_cast<float>(expected)) ++wrong_values;
  }
}

void run_warpgroup(void (*thread_main)(const void*)) {
  emulator::run_grid({1, 128, 3 * 8192, thread_main, nullptr, 0});
}

}  // namespace

int main() {
  emulator::settings().card = emulator::card_named("sm_90");
  emulator::settings().watch = false;  // This file is compiled without the hooks that see writes.
  run_warp(check_mma<cute::SM80_16x8x8_F32TF32TF32F32_TN, Precision::Tf32, 2>);
  run_warp(check_mma<cute::SM80_16x8x16_F32BF16BF16F32_TN, Precision::Bf16, 2>);
  run_warp(check_mma<cute::SM80_16x8x16_F32F16F16F32_TN, Precision::Fp16, 2>);
  run_warp(check_mma<cute::SM75_16x8x8_F32F16F16F32_TN, Precision::Fp16, 1>);
  run_warp(check_ldmatrix<cute::SM75_U32x4_LDSM_N, false>);
  run_warp(check_ldmatrix<cute::SM75_U16x8_LDSM_T, true>);
  run_warpgroup(check_wgmma<gmma::Major::K, gmma::Major::K>);
  run_warpgroup(check_wgmma<gmma::Major::K, gmma::Major::MN>);
  run_warpgroup(check_wgmma<gmma::Major::MN, gmma::Major::MN>);
  std::printf("%d values differ from CuTe's layouts\n", wrong_values);
  if (wrong_values > 0) return 1;

  run_warp(check_ldmatrix<cute::SM75_U16x8_LDSM_T, false>);  // A wrong one must be noticed.
  if (std::exchange(wrong_values, 0) == 0) return 1;
  run_warpgroup(check_wgmma<gmma::Major::K, gmma::Major::K, true>);
  return wrong_values > 0 ? 0 : 1;
}
