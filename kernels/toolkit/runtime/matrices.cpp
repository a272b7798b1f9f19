// wmma. CUDA does not say which lane holds what of a fragment, and here each holds the next run of
// its values, taken row by row.
#include <algorithm>
#include <cstring>

#include "kernels/emulator/unwatched.h"
#include "kernels/toolkit/runtime/runtime.h"

namespace fovea::toolkit {
namespace {

Gathering meet_whole_warp(Block& block, const void* code, const void* offer = nullptr) {
  const Gathering warp = block.meet({Meeting::Kind::WholeWarp, kFullWarp, {.code = code}},
                                    offer_of(reinterpret_cast<uintptr_t>(offer)));
  if (warp.lanes != kFullWarp)
    block.fault("divergent barrier", code, "uses wmma without a whole warp");
  return warp;
}

/// As ldmatrix would: each lane takes 16 bytes, and neighbouring lanes take neighbouring lines.
void report_chunks(Block& block, const Tile& tile, bool is_write, const void* code) {
  const size_t lines = tile.is_column_major ? tile.columns : tile.rows;
  const size_t line_bytes = (tile.is_column_major ? tile.rows : tile.columns) * tile.element_bytes;
  const size_t size = std::min(kChunkBytes, line_bytes);
  for (size_t chunk = block.lane(); chunk < lines * line_bytes / size; chunk += kWarpSize) {
    const size_t offset = chunk % lines * tile.stride * tile.element_bytes + chunk / lines * size;
    block.access({reinterpret_cast<uintptr_t>(tile.memory) + offset, size, size, is_write, code});
  }
}

}  // namespace

void move_fragment(const Tile& tile, void* values, bool is_store) noexcept {
  Block& block = *Block::running;
  const Meeting barrier{Meeting::Kind::Barrier, kFullWarp, {.code = FOVEA_CALLER}};
  meet_whole_warp(block, FOVEA_CALLER);
  block.meet(barrier, {});
  report_chunks(block, tile, is_store, FOVEA_CALLER);
  block.meet(barrier, {});  // No lane may touch what another has yet to check.
  const size_t share = tile.rows * tile.columns / kWarpSize;
  for (size_t i = 0; i < share; ++i) {
    const size_t row = (block.lane() * share + i) / tile.columns;
    const size_t column = (block.lane() * share + i) % tile.columns;
    const size_t index =
        tile.is_column_major ? column * tile.stride + row : row * tile.stride + column;
    char* in_memory =
        bytes_at(reinterpret_cast<uintptr_t>(tile.memory) + index * tile.element_bytes);
    char* mine = static_cast<char*>(values) + i * tile.element_bytes;
    std::memcpy(is_store ? in_memory : mine, is_store ? mine : in_memory, tile.element_bytes);
  }
  block.meet(barrier, {});
}

void multiply_fragments(const Product& product, double* sums) noexcept {
  Block& block = *Block::running;
  const Gathering warp = meet_whole_warp(block, FOVEA_CALLER, &product);
  const auto [m, n, k, a, b] = product;
  const auto lane_with = [&](int index, int share) {
    return reinterpret_cast<const Product*>(bytes_at(warp.from(index / share)));
  };
  const int a_share = m * k / kWarpSize;
  const int b_share = k * n / kWarpSize;
  const int share = m * n / kWarpSize;
  for (int i = 0; i < share; ++i) {
    const int row = (block.lane() * share + i) / n;
    const int column = (block.lane() * share + i) % n;
    for (int depth = 0; depth < k; ++depth) {
      const int in_a = row * k + depth;
      const int in_b = depth * n + column;
      sums[i] +=
          lane_with(in_a, a_share)->a[in_a % a_share] * lane_with(in_b, b_share)->b[in_b % b_share];
    }
  }
  if (block.lane() == 0 && block.counter() != nullptr)
    block.counter()->add_counts(FOVEA_CALLER, {.mma_instructions = 1});
  meet_whole_warp(block, FOVEA_CALLER);  // The others still read this lane's factors.
}

}  // namespace fovea::toolkit
