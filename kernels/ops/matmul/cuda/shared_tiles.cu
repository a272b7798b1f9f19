// A matrix product through 16 x 16 tiles in shared memory, a thread for each output.
#include "kernels/cuda/pack.cuh"
#include "kernels/ops/matmul/matmul.h"

namespace fovea::kernels::matmul_shared_tiles {
namespace {

constexpr int kTile = 16;
using Tile = float[kTile][kTile + 1];  // The padding spreads a column over the memory banks.

struct Tiles {
  Tile a;
  Tile b;
};

template <class T>
__device__ void load_tile(const MatrixView<T>& matrix, int64_t first_row, int64_t first_column,
                          Tile& tile) {
  // threadIdx.x runs along whichever axis is adjacent in memory, so that loads coalesce.
  const unsigned row = matrix.column_stride == 1 ? threadIdx.y : threadIdx.x;
  const unsigned column = matrix.column_stride == 1 ? threadIdx.x : threadIdx.y;
  const bool inside = first_row + row < matrix.rows && first_column + column < matrix.columns;
  tile[row][column] = inside ? float{matrix.at(first_row + row, first_column + column)} : 0;
}

template <class T>
__global__ void matmul_kernel(MatrixView<T> a, MatrixView<T> b, const float* bias, AnyFloats c) {
  auto& tiles = shared_memory<Tiles>();
  const int64_t column_tiles = ceil_div(b.columns, kTile);
  const int64_t row_tiles = ceil_div(a.rows, kTile);
  const int64_t matrix = blockIdx.x / column_tiles / row_tiles;
  const int64_t first_row = blockIdx.x / column_tiles % row_tiles * kTile;
  const int64_t first_column = blockIdx.x % column_tiles * kTile;
  const unsigned my_row = threadIdx.y;
  const unsigned my_column = threadIdx.x;

  float sum = 0;
  for (int64_t done = 0; done < a.columns; done += kTile) {
    load_tile(a[matrix], first_row, done, tiles.a);
    load_tile(b[matrix], done, first_column, tiles.b);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kTile; ++k) sum += tiles.a[my_row][k] * tiles.b[k][my_column];
    __syncthreads();
  }
  const int64_t row = first_row + my_row;
  const int64_t column = first_column + my_column;
  if (row >= a.rows || column >= b.columns) return;
  c.store((matrix * a.rows + row) * b.columns + column, bias != nullptr ? sum + bias[column] : sum);
}

void matmul(const Matmul& call, const Context& context) {
  const int64_t tiles =
      call.a.batch() * ceil_div(call.a.rows(), kTile) * ceil_div(call.b.columns(), kTile);
  with_storage(call.a.tensor.dtype(), [&]<class T>(T) {
    launch(matmul_kernel<T>, {blocks_for(tiles, 1), dim3(kTile, kTile), sizeof(Tiles)},
           context.moving(call.a.tensor, call.b.tensor, call.bias, call.c), MatrixView<T>(call.a),
           MatrixView<T>(call.b), call.bias.data(), AnyFloats(call.c));
  });
}

const Row<Matmul> row(
    {.name = "shared_tiles", .device = kThisDevice, .launch = matmul, .takes_16_bits = true});

}  // namespace
}  // namespace fovea::kernels::matmul_shared_tiles
