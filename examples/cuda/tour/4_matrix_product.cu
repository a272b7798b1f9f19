// Chapter 4 of the CUDA tour. C = A B three ways, each with fewer loads than the one before.
// The matrices are square and row-major.
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kSize = 64;  // A multiple of every tile's sides, so no kernel checks bounds.
constexpr int kTile = 16;
constexpr int kRowsPerThread = 4;
constexpr int kTallTile = kRowsPerThread * kTile;

__global__ void naive(const float* a, const float* b, float* c) {
  const int row = blockIdx.y * kTile + threadIdx.y;
  const int column = blockIdx.x * kTile + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < kSize; ++k) sum += a[row * kSize + k] * b[k * kSize + column];
  c[row * kSize + column] = sum;
}

// A value loaded from global memory serves 16 threads.
__global__ void shared_tiles(const float* a, const float* b, float* c) {
  __shared__ float a_tile[kTile][kTile];
  __shared__ float b_tile[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * kTile + y;
  const int column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int done = 0; done < kSize; done += kTile) {
    a_tile[y][x] = a[row * kSize + done + x];
    b_tile[y][x] = b[(done + y) * kSize + column];
    __syncthreads();  // The tiles are complete.
    for (int k = 0; k < kTile; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();  // Nobody reads them any more.
  }
  c[row * kSize + column] = sum;
}

// A thread computes four outputs of one column, so a value of B in a register serves all four.
__global__ void register_tiles(const float* a, const float* b, float* c) {
  __shared__ float a_tile[kTallTile][kTile];
  __shared__ float b_tile[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int top = blockIdx.y * kTallTile;
  const int column = blockIdx.x * kTile + x;
  float sums[kRowsPerThread] = {};
  for (int done = 0; done < kSize; done += kTile) {
    for (int row = y; row < kTallTile; row += kTile)
      a_tile[row][x] = a[(top + row) * kSize + done + x];
    b_tile[y][x] = b[(done + y) * kSize + column];
    __syncthreads();  // The tiles are complete.
    for (int k = 0; k < kTile; ++k) {
      const float b_value = b_tile[k][x];
#pragma unroll
      for (int i = 0; i < kRowsPerThread; ++i) sums[i] += a_tile[y + i * kTile][k] * b_value;
    }
    __syncthreads();  // Nobody reads them any more.
  }
#pragma unroll
  for (int i = 0; i < kRowsPerThread; ++i) c[(top + y + i * kTile) * kSize + column] = sums[i];
}

std::vector<float> product_on_host(const std::vector<float>& a, const std::vector<float>& b) {
  std::vector<float> c(kSize * kSize);
  for (int row = 0; row < kSize; ++row)
    for (int column = 0; column < kSize; ++column)
      for (int k = 0; k < kSize; ++k)
        c[row * kSize + column] += a[row * kSize + k] * b[k * kSize + column];
  return c;
}

// Small whole numbers multiply and add exactly, so the check can be exact too.
std::vector<float> whole_numbers(int count) {
  std::vector<float> values(count);
  for (float& value : values) value = std::rand() % 9 - 4;
  return values;
}

float* to_device(const std::vector<float>& values) {
  float* copy;
  cudaMalloc(&copy, values.size() * sizeof(float));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
  return copy;
}

// Fetches a result, and clears it so that no kernel can pass on the work of the one before.
std::vector<float> take(float* on_device, int count) {
  std::vector<float> values(count);
  cudaMemcpy(values.data(), on_device, count * sizeof(float), cudaMemcpyDeviceToHost);
  cudaMemset(on_device, 0, count * sizeof(float));
  return values;
}

int main() {
  constexpr int kCount = kSize * kSize;
  const std::vector<float> host_a = whole_numbers(kCount), host_b = whole_numbers(kCount);
  const std::vector<float> expected = product_on_host(host_a, host_b);
  float* a = to_device(host_a);
  float* b = to_device(host_b);
  float* c = to_device(std::vector<float>(kCount));

  const dim3 block(kTile, kTile);
  const dim3 grid(kSize / kTile, kSize / kTile);
  const dim3 tall_grid(kSize / kTile, kSize / kTallTile);
  bool right = true;
  naive<<<grid, block>>>(a, b, c);
  right &= take(c, kCount) == expected;
  shared_tiles<<<grid, block>>>(a, b, c);
  right &= take(c, kCount) == expected;
  register_tiles<<<tall_grid, block>>>(a, b, c);
  right &= take(c, kCount) == expected;
  for (float* buffer : {a, b, c}) cudaFree(buffer);

  right &= cudaGetLastError() == cudaSuccess;
  std::printf("three products of %d x %d matrices: %s\n", kSize, kSize, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
