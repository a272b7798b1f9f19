// Lab 13. A dense layer on tensor cores: y = ReLU(x w'), where w' is the transpose of w.
// x is rows x depth, w is columns x depth and y is rows x columns, all row-major. This kernel is
// right, but uses no tensor core. Use wmma, and give each warp several tiles of y, such as 2 x 2,
// so that a fragment is loaded once and multiplied more than once. The sizes are multiples of 16,
// but need not be multiples of 32.
#include <cuda_fp16.h>
#include <mma.h>

constexpr int kTile = 16;

// Your turn.
__global__ void dense_kernel(const half* x, const half* w, float* y, int columns, int depth) {
  const int row = blockIdx.y * kTile + threadIdx.y;
  const int column = blockIdx.x * kTile + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += __half2float(x[row * depth + k]) * __half2float(w[column * depth + k]);
  y[row * columns + column] = fmaxf(sum, 0.0f);
}

// `x`, `w` and `y` are on the device.
void dense(const half* x, const half* w, float* y, int rows, int columns, int depth) {
  const dim3 grid(columns / kTile, rows / kTile);
  dense_kernel<<<grid, dim3(kTile, kTile)>>>(x, w, y, columns, depth);
}
