// The solution to lab 6.
#include "examples/labs/labs.h"
#include "kernels/cuda/launch.cuh"

namespace fovea::labs {

namespace {

using namespace kernels;

constexpr int kSide = 32;
using Tile = float[kSide][kSide + 1];  // With the padding, a column lies in 32 different banks.

__global__ void transpose_kernel(int64_t rows, int64_t columns, const float* in, float* out) {
  auto& tile = shared_memory<Tile>();
  const int64_t top = int64_t{blockIdx.y} * kSide;
  const int64_t left = int64_t{blockIdx.x} * kSide;
  const unsigned x = threadIdx.x;
  const unsigned y = threadIdx.y;
  if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
  __syncthreads();  // Every thread must get here, so none returns early.
  if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
}

}  // namespace

void transpose(const Tensor& in, const Tensor& out) {
  const Geometry geometry{dim3(blocks_for(in.dim(1), kSide), blocks_for(in.dim(0), kSide)),
                          dim3(kSide, kSide), sizeof(Tile)};
  launch(transpose_kernel, geometry, {}, in.dim(0), in.dim(1), in.data(), out.data());
}

}  // namespace fovea::labs
