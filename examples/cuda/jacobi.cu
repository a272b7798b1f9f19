// Jacobi iteration for Laplace's equation, in one cooperative launch. A grid-wide barrier parts the
// sweeps, where separate launches otherwise would, and cg::reduce sums the residual over each warp.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

namespace cg = cooperative_groups;

constexpr int kWidth = 37, kHeight = 29, kCells = kWidth * kHeight;
constexpr int kSweeps = 40;
constexpr int kThreads = 128;
constexpr int kMaxBlocks = 4;
static_assert(kSweeps % 2 == 0, "The result must end in the buffer where the input began.");

// The mean of a cell's four neighbours. The boundary keeps its values.
__host__ __device__ float relaxed(const float* u, int cell) {
  const int x = cell % kWidth, y = cell / kWidth;
  if (x == 0 || x == kWidth - 1 || y == 0 || y == kHeight - 1) return u[cell];
  return 0.25f * (u[cell - 1] + u[cell + 1] + u[cell - kWidth] + u[cell + kWidth]);
}

// The sum of the squared changes that one more sweep would make to cells first, first + stride...
__host__ __device__ float squared_residual(const float* u, int first, int stride) {
  float sum = 0.0f;
  for (int cell = first; cell < kCells; cell += stride) {
    const float change = relaxed(u, cell) - u[cell];
    sum += change * change;
  }
  return sum;
}

__global__ void jacobi(float* current, float* next, int sweeps, float* residual) {
  cg::grid_group grid = cg::this_grid();
  const int first = grid.thread_rank(), stride = grid.size();
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (int cell = first; cell < kCells; cell += stride) next[cell] = relaxed(current, cell);
    grid.sync();  // A cell's neighbours may belong to other blocks.
    float* const spare = current;
    current = next;
    next = spare;
  }

  cg::thread_block_tile<32> warp = cg::tiled_partition<32>(cg::this_thread_block());
  const float sum = cg::reduce(warp, squared_residual(current, first, stride), cg::plus<float>());
  if (warp.thread_rank() == 0) atomicAdd(residual, sum);
}

// A grid can wait for itself only if all its blocks are resident at once.
int resident_blocks() {
  int multiprocessors = 0, blocks_on_each = 0;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_on_each, jacobi, kThreads, 0);
  return multiprocessors * blocks_on_each;
}

std::vector<float> jacobi_on_host(std::vector<float> current) {
  std::vector<float> next(kCells);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (int cell = 0; cell < kCells; ++cell) next[cell] = relaxed(current.data(), cell);
    current.swap(next);
  }
  return current;
}

int main() {
  std::vector<float> plate(kCells);
  for (int cell = 0; cell < kCells; ++cell) plate[cell] = (cell * 53 % 97) / 97.0f;
  const std::vector<float> expected = jacobi_on_host(plate);
  const float expected_residual = squared_residual(expected.data(), 0, 1);

  float *d_plate, *d_spare, *d_residual;
  cudaMalloc(&d_plate, kCells * sizeof(float));
  cudaMalloc(&d_spare, kCells * sizeof(float));
  cudaMalloc(&d_residual, sizeof(float));
  cudaMemcpy(d_plate, plate.data(), kCells * sizeof(float), cudaMemcpyHostToDevice);
  cudaMemset(d_residual, 0, sizeof(float));

  int sweeps = kSweeps;
  void* arguments[] = {&d_plate, &d_spare, &sweeps, &d_residual};
  const dim3 blocks(std::min(kMaxBlocks, resident_blocks()));
  cudaLaunchCooperativeKernel((void*)jacobi, blocks, dim3(kThreads), arguments);

  float residual = NAN;
  cudaMemcpy(plate.data(), d_plate, kCells * sizeof(float), cudaMemcpyDeviceToHost);
  cudaMemcpy(&residual, d_residual, sizeof(float), cudaMemcpyDeviceToHost);
  for (float* buffer : {d_plate, d_spare, d_residual}) cudaFree(buffer);

  bool right = cudaGetLastError() == cudaSuccess;
  right &= std::fabs(residual - expected_residual) < 1e-3f * expected_residual;
  for (int cell = 0; cell < kCells; ++cell)
    right &= std::fabs(plate[cell] - expected[cell]) < 1e-5f;
  std::printf("%d Jacobi sweeps of %d cells: %s\n", kSweeps, kCells, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
