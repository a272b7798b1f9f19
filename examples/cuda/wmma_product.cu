// A matrix product on tensor cores through the WMMA interface: half in, float out. A warp computes
// one 16 x 16 tile of C = A B, and holds its operands in fragments spread over its lanes.
#include <cuda_fp16.h>
#include <mma.h>

#include <cstdio>
#include <vector>

using namespace nvcuda;

constexpr int kTile = 16;
constexpr int round_up(int n) { return (n + kTile - 1) / kTile * kTile; }

// A is M x K and B is K x N. Fragments load whole, aligned tiles, so both are padded with zeros.
constexpr int kM = 70, kN = 37, kK = 53;
constexpr int kPaddedM = round_up(kM), kPaddedN = round_up(kN), kPaddedK = round_up(kK);
constexpr int kWarpsPerBlock = 2;

// A and C are row-major, and B is column-major.
__global__ void wmma_product(const half* a, const half* b, float* c, int m, int n, int k) {
  const int row = (blockIdx.y * blockDim.y + threadIdx.y) * kTile;
  const int col = blockIdx.x * kTile;
  if (row >= m) return;  // Whole warps leave: every lane must take part in a WMMA call.

  wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, half, wmma::row_major> a_tile;
  wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, half, wmma::col_major> b_tile;
  wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float> c_tile;
  wmma::fill_fragment(c_tile, 0.0f);
  for (int step = 0; step < k; step += kTile) {
    wmma::load_matrix_sync(a_tile, a + row * k + step, k);
    wmma::load_matrix_sync(b_tile, b + col * k + step, k);
    wmma::mma_sync(c_tile, a_tile, b_tile, c_tile);
  }
  wmma::store_matrix_sync(c + row * n + col, c_tile, n, wmma::mem_row_major);
}

// Small multiples of 1/4: the inputs, products and sums are all exact, so the check can be too.
float a_at(int row, int i) { return ((row * 5 + i * 3) % 13 - 6) * 0.25f; }
float b_at(int i, int col) { return ((i * 7 + col * 2) % 11 - 5) * 0.25f; }

float product_at(int row, int col) {
  float sum = 0.0f;
  for (int i = 0; i < kK; ++i) sum += a_at(row, i) * b_at(i, col);
  return sum;
}

int main() {
  const half zero = __float2half(0.0f);
  std::vector<half> a(kPaddedM * kPaddedK, zero), b(kPaddedN * kPaddedK, zero);
  std::vector<float> c(kPaddedM * kPaddedN);
  for (int i = 0; i < kK; ++i) {
    for (int row = 0; row < kM; ++row) a[row * kPaddedK + i] = __float2half(a_at(row, i));
    for (int col = 0; col < kN; ++col) b[col * kPaddedK + i] = __float2half(b_at(i, col));
  }

  half *a_d, *b_d;
  float* c_d;
  cudaMalloc(&a_d, a.size() * sizeof(half));
  cudaMalloc(&b_d, b.size() * sizeof(half));
  cudaMalloc(&c_d, c.size() * sizeof(float));
  cudaMemcpy(a_d, a.data(), a.size() * sizeof(half), cudaMemcpyHostToDevice);
  cudaMemcpy(b_d, b.data(), b.size() * sizeof(half), cudaMemcpyHostToDevice);

  const dim3 block(32, kWarpsPerBlock);
  const dim3 grid(kPaddedN / kTile, (kPaddedM / kTile + kWarpsPerBlock - 1) / kWarpsPerBlock);
  wmma_product<<<grid, block>>>(a_d, b_d, c_d, kPaddedM, kPaddedN, kPaddedK);
  cudaMemcpy(c.data(), c_d, c.size() * sizeof(float), cudaMemcpyDeviceToHost);
  cudaFree(a_d);
  cudaFree(b_d);
  cudaFree(c_d);

  bool right = cudaGetLastError() == cudaSuccess;
  for (int row = 0; row < kM; ++row)
    for (int col = 0; col < kN; ++col) right &= c[row * kPaddedN + col] == product_at(row, col);
  std::printf("WMMA product of %d x %d by %d x %d: %s\n", kM, kK, kK, kN,
              right ? "right" : "WRONG");
  return right ? 0 : 1;
}
