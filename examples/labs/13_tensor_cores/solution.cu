// The solution to lab 13.
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

constexpr int kTile = 16;
constexpr int kTiles = 2;  // Along each side of a warp's part of y.
constexpr int kWarpSide = kTiles * kTile;
constexpr int kWarps = 2;  // In a block, one above the other.

using Inputs = wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, half, wmma::row_major>;
using Weights = wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, half, wmma::col_major>;
using Sums = wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float>;

// A ReLU treats all elements alike, so it need not know which of them this lane holds.
__device__ void store_with_relu(Sums& sums, float* y, int columns) {
#pragma unroll
  for (int i = 0; i < sums.num_elements; ++i) sums.x[i] = fmaxf(sums.x[i], 0.0f);
  wmma::store_matrix_sync(y, sums, columns, wmma::mem_row_major);
}

// A tile past an edge loads the last one that exists, and is never stored.
__device__ int clamp_tile(int first, int size) { return min(first, size - kTile); }

__global__ void dense_kernel(const half* x, const half* w, float* y, int rows, int columns,
                             int depth) {
  const int top = (blockIdx.y * kWarps + threadIdx.y) * kWarpSide;
  const int left = blockIdx.x * kWarpSide;
  if (top >= rows) return;  // The whole warp leaves together.

  Sums sums[kTiles][kTiles];
  for (auto& row_of_sums : sums)
    for (Sums& tile : row_of_sums) wmma::fill_fragment(tile, 0.0f);

  for (int done = 0; done < depth; done += kTile) {
    Inputs inputs[kTiles];
    Weights weights[kTiles];
    for (int i = 0; i < kTiles; ++i) {
      const int row = clamp_tile(top + i * kTile, rows);
      const int column = clamp_tile(left + i * kTile, columns);
      wmma::load_matrix_sync(inputs[i], x + row * depth + done, depth);
      wmma::load_matrix_sync(weights[i], w + column * depth + done, depth);
    }
    for (int i = 0; i < kTiles; ++i)
      for (int j = 0; j < kTiles; ++j)
        wmma::mma_sync(sums[i][j], inputs[i], weights[j], sums[i][j]);
  }

  for (int i = 0; i < kTiles; ++i) {
    for (int j = 0; j < kTiles; ++j) {
      const int row = top + i * kTile, column = left + j * kTile;
      if (row < rows && column < columns)
        store_with_relu(sums[i][j], y + row * columns + column, columns);
    }
  }
}

void dense(const half* x, const half* w, float* y, int rows, int columns, int depth) {
  constexpr int kBlockRows = kWarps * kWarpSide;
  const dim3 grid((columns + kWarpSide - 1) / kWarpSide, (rows + kBlockRows - 1) / kBlockRows);
  dense_kernel<<<grid, dim3(32, kWarps)>>>(x, w, y, rows, columns, depth);
}
