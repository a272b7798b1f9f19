// Lab 6. Transpose a matrix in CUDA. This kernel is right, but its warps write down a column, and
// so touch eight times the sectors that they need. Go through shared memory, so that they read and
// write along rows, with no race and no bank conflict. The sides need not be multiples of 32.
#include "examples/labs/labs.h"
#include "kernels/cuda/launch.cuh"

namespace fovea::labs {

namespace {

using namespace kernels;

constexpr int kSide = 32;
using Tile = float[kSide][kSide];  // The kernel gets it with shared_memory<Tile>().

// Your turn.
__global__ void transpose_kernel(int64_t rows, int64_t columns, const float* in, float* out) {
  const int64_t row = int64_t{blockIdx.y} * kSide + threadIdx.y;
  const int64_t column = int64_t{blockIdx.x} * kSide + threadIdx.x;
  if (row >= rows || column >= columns) return;
  const float value = in[row * columns + column];
  out[column * rows + row] = value;
}

}  // namespace

void transpose(const Tensor& in, const Tensor& out) {
  const Geometry geometry{dim3(blocks_for(in.dim(1), kSide), blocks_for(in.dim(0), kSide)),
                          dim3(kSide, kSide), sizeof(Tile)};
  launch(transpose_kernel, geometry, {}, in.dim(0), in.dim(1), in.data(), out.data());
}

}  // namespace fovea::labs
