// A block's results on their way out. mma leaves each lane with pairs of columns from many rows,
// which would make narrow, scattered stores. So the sums first go to shared memory, where the ring
// was, and each thread then takes 16 bytes of neighbouring columns, row after row.
#pragma once

#include "kernels/conv/cuda/tensor/loaders.cuh"
#include "kernels/cuda/pack.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

template <int kRowCount, int kColumnCount, int kBatchRows = 4>
struct ResultTile {
  static constexpr int kBatch = kBatchRows;  ///< The rows that a thread loads at once.
  static constexpr int kRows = kRowCount;
  static constexpr int kColumns = kColumnCount;
  using Shared = float[kRows * kColumns];

  /// A swizzle of groups of four floats. mma's layout writes two groups in each of four rows at
  /// once, and threads that take eight columns each read every other group.
  __device__ float* at(unsigned row, unsigned column) const {
    const unsigned index = row * kColumns + column;
    return shared_memory<Shared>() + (index ^ (row % 4 * 8) ^ (index / 32 % 2 * 4));
  }

  /// For the threads that share the tile.
  __device__ static void sync() { __syncthreads(); }

  __device__ bool is_inside(int rows, int columns) const {
    return first_row + kRows <= rows && first_column + kColumns <= columns;
  }

  int first_row;
  int first_column;
};

/// One thread's share of a tile: kWidth columns of every kDown-th row.
template <class Tile, int kWidth>
struct Share {
  static constexpr unsigned kAcross = Tile::kColumns / kWidth;
  static constexpr unsigned kDown = kProductThreads / kAcross;
  static constexpr int kPasses = Tile::kRows / kDown;
  static constexpr int kPiece = kWidth < 4 ? kWidth : 4;

  __device__ static unsigned tile_row(int pass) { return threadIdx.x / kAcross + pass * kDown; }
  __device__ static unsigned tile_column() { return threadIdx.x % kAcross * kWidth; }

  // In the whole product.
  __device__ int row(int pass) const { return tile.first_row + static_cast<int>(tile_row(pass)); }
  __device__ int column() const { return tile.first_column + static_cast<int>(tile_column()); }

  /// The swizzle repeats every four rows. Saying so turns most of an address into a constant.
  __device__ float* at(int pass, unsigned piece) const {
    const unsigned down = pass * kDown;
    return tile.at(tile_row(0) + down % 4, tile_column() + piece) + down / 4 * 4 * Tile::kColumns;
  }

  __device__ Pack<kWidth> load(int pass) const {
    return gather([&](unsigned piece) { return at(pass, piece); });
  }
  __device__ Pack<kWidth> load_first_row() const {
    return gather([&](unsigned piece) { return tile.at(0, tile_column() + piece); });
  }

  template <class Address>
  __device__ static Pack<kWidth> gather(Address address) {
    Pack<kWidth> values;
#pragma unroll
    for (int first = 0; first < kWidth; first += kPiece) {
      const auto piece = Pack<kPiece>::load(address(first));
#pragma unroll
      for (int i = 0; i < kPiece; ++i) values[first + i] = piece[i];
    }
    return values;
  }

  __device__ void store(int pass, const Pack<kWidth>& values) const {
#pragma unroll
    for (int first = 0; first < kWidth; first += kPiece) {
      Pack<kPiece> piece;
#pragma unroll
      for (int i = 0; i < kPiece; ++i) piece[i] = values[first + i];
      piece.store(at(pass, first));
    }
  }

  /// Adds up the threads' sums for each column, and calls visit(column, totals) once for each
  /// column that the product has. Every thread must call it, when it is done with its own rows.
  template <class Visit>
  __device__ void add_down_columns(const Sums<kWidth, 3>& sums, int columns, Visit visit) const {
    // They go where this thread's results were. The first row is left, as others may be reading it.
    static_assert(kPasses >= 4);
#pragma unroll
    for (int i = 0; i < 3; ++i) store(1 + i, sums.of[i]);
    Tile::sync();
    const int column = tile.first_column + static_cast<int>(threadIdx.x);
    if (threadIdx.x >= Tile::kColumns || column >= columns) return;
    Pack<4> totals{};
#pragma unroll 4
    for (unsigned row = 0; row < kDown; ++row) {
#pragma unroll
      for (int i = 0; i < 3; ++i) totals[i] += *tile.at((1 + i) * kDown + row, threadIdx.x);
    }
    visit(column, totals);
  }

  Tile tile;
};

/// Stores a tile of a dense fp32 matrix, whose columns are a multiple of four.
template <class Tile>
__device__ void store_sums(const Tile& tile, float* matrix, int rows, int columns) {
  const Share<Tile, 4> mine{tile};
  if (mine.column() >= columns) return;
#pragma unroll 4
  for (int pass = 0; pass < mine.kPasses; ++pass) {
    if (mine.row(pass) < rows)
      mine.load(pass).store(matrix + (mine.row(pass) * columns + mine.column()));
  }
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
