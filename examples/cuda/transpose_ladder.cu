// The steps of Mark Harris's "An Efficient Matrix Transpose in CUDA C/C++": first coalesce the
// writes, then remove the bank conflicts. A plain copy of the same bytes is the bound on speed.
#include <cstdio>
#include <vector>

constexpr int kSize = 256;  // A multiple of kTile, so no kernel checks bounds.
constexpr int kTile = 32;
constexpr int kBlockRows = 8;  // Each thread moves kTile / kBlockRows elements.
constexpr size_t kBytes = kSize * kSize * sizeof(float);

// 1. A warp reads along a row but writes down a column, so each lane writes to its own sector.
__global__ void naive(const float* in, float* out) {
  const int col = blockIdx.x * kTile + threadIdx.x, top = blockIdx.y * kTile;
  for (int r = threadIdx.y; r < kTile; r += kBlockRows)
    out[col * kSize + top + r] = in[(top + r) * kSize + col];
}

// 2. The tile turns in shared memory, so the writes run along rows too. But a column of the tile
// lies in a single bank, and reading it is a 32-way conflict.
__global__ void coalesced(const float* in, float* out) {
  __shared__ float tile[kTile][kTile];
  const int left = blockIdx.x * kTile, top = blockIdx.y * kTile, lane = threadIdx.x;
  for (int r = threadIdx.y; r < kTile; r += kBlockRows)
    tile[r][lane] = in[(top + r) * kSize + left + lane];
  __syncthreads();  // A column holds what every warp loaded.
  for (int r = threadIdx.y; r < kTile; r += kBlockRows)
    out[(left + r) * kSize + top + lane] = tile[lane][r];
}

// 3. One float of padding starts each row one bank later, so a column spans all 32 banks.
__global__ void conflict_free(const float* in, float* out) {
  __shared__ float tile[kTile][kTile + 1];
  const int left = blockIdx.x * kTile, top = blockIdx.y * kTile, lane = threadIdx.x;
  for (int r = threadIdx.y; r < kTile; r += kBlockRows)
    tile[r][lane] = in[(top + r) * kSize + left + lane];
  __syncthreads();  // A column holds what every warp loaded.
  for (int r = threadIdx.y; r < kTile; r += kBlockRows)
    out[(left + r) * kSize + top + lane] = tile[lane][r];
}

// The bound: the same traffic, all of it coalesced, and nothing to turn.
__global__ void copy(const float* in, float* out) {
  const int col = blockIdx.x * kTile + threadIdx.x, top = blockIdx.y * kTile;
  for (int r = threadIdx.y; r < kTile; r += kBlockRows)
    out[(top + r) * kSize + col] = in[(top + r) * kSize + col];
}

// Fetches the output, and clears it so that no step can pass on the work of the one before.
std::vector<float> take_result(float* out) {
  std::vector<float> result(kSize * kSize);
  cudaMemcpy(result.data(), out, kBytes, cudaMemcpyDeviceToHost);
  cudaMemset(out, 0, kBytes);
  return result;
}

int main() {
  std::vector<float> matrix(kSize * kSize), transposed(kSize * kSize);
  for (int row = 0; row < kSize; ++row)
    for (int col = 0; col < kSize; ++col)
      transposed[col * kSize + row] = matrix[row * kSize + col] = 1.0f + row * kSize + col;

  float *in, *out;
  cudaMalloc(&in, kBytes);
  cudaMalloc(&out, kBytes);
  cudaMemcpy(in, matrix.data(), kBytes, cudaMemcpyHostToDevice);

  const dim3 grid(kSize / kTile, kSize / kTile), block(kTile, kBlockRows);
  bool right = true;
  naive<<<grid, block>>>(in, out);
  right &= take_result(out) == transposed;
  coalesced<<<grid, block>>>(in, out);
  right &= take_result(out) == transposed;
  conflict_free<<<grid, block>>>(in, out);
  right &= take_result(out) == transposed;
  copy<<<grid, block>>>(in, out);
  right &= take_result(out) == matrix;
  cudaFree(in);
  cudaFree(out);

  right &= cudaGetLastError() == cudaSuccess;
  std::printf("three transposes and a copy of %d x %d floats: %s\n", kSize, kSize,
              right ? "right" : "WRONG");
  return right ? 0 : 1;
}
