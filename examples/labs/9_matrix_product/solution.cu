// The solution to lab 9.
constexpr int kSide = 16;  // Of a block of threads, and also the depth of a step.
constexpr int kThreadTile = 4;
constexpr int kBlockTile = kSide * kThreadTile;

// A thread's outputs lie kSide apart, so that neighbouring threads have neighbouring columns.
using Sums = float[kThreadTile][kThreadTile];

struct Tiles {
  float a[kBlockTile][kSide];
  float b[kSide][kBlockTile];
};

// Zeros past the edges add nothing to the sums.
__device__ float value_or_zero(const float* matrix, int row, int column, int rows, int columns) {
  return row < rows && column < columns ? matrix[row * columns + column] : 0;
}

// Eight loads from shared memory feed 16 multiply-adds.
__device__ void add_products(const Tiles& tiles, Sums& sums) {
  for (int k = 0; k < kSide; ++k) {
    float a[kThreadTile], b[kThreadTile];
#pragma unroll
    for (int i = 0; i < kThreadTile; ++i) {
      a[i] = tiles.a[threadIdx.y + i * kSide][k];
      b[i] = tiles.b[k][threadIdx.x + i * kSide];
    }
#pragma unroll
    for (int i = 0; i < kThreadTile; ++i) {
#pragma unroll
      for (int j = 0; j < kThreadTile; ++j) sums[i][j] += a[i] * b[j];
    }
  }
}

__global__ void multiply_kernel(const float* a, const float* b, float* c, int rows, int columns,
                                int depth) {
  __shared__ Tiles tiles;
  const int x = threadIdx.x, y = threadIdx.y;
  const int top = blockIdx.y * kBlockTile;
  const int left = blockIdx.x * kBlockTile;
  Sums sums = {};
  for (int done = 0; done < depth; done += kSide) {
    for (int offset = 0; offset < kBlockTile; offset += kSide) {
      tiles.a[y + offset][x] = value_or_zero(a, top + y + offset, done + x, rows, depth);
      tiles.b[y][x + offset] = value_or_zero(b, done + y, left + x + offset, depth, columns);
    }
    __syncthreads();  // The tiles are complete.
    add_products(tiles, sums);
    __syncthreads();  // Nobody reads them any more.
  }
#pragma unroll
  for (int i = 0; i < kThreadTile; ++i) {
#pragma unroll
    for (int j = 0; j < kThreadTile; ++j) {
      const int row = top + y + i * kSide;
      const int column = left + x + j * kSide;
      if (row < rows && column < columns) c[row * columns + column] = sums[i][j];
    }
  }
}

void multiply(const float* a, const float* b, float* c, int rows, int columns, int depth) {
  const dim3 grid((columns + kBlockTile - 1) / kBlockTile, (rows + kBlockTile - 1) / kBlockTile);
  multiply_kernel<<<grid, dim3(kSide, kSide)>>>(a, b, c, rows, columns, depth);
}
