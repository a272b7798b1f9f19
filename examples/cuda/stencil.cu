// A 2-D stencil. Each block stages its tile and the halo around it in shared memory, so a pixel is
// fetched once for all its neighbours. The coefficients lie in constant memory, which broadcasts
// one address to a whole warp.
#include <cmath>
#include <cstdio>
#include <vector>

constexpr int kWidth = 67;
constexpr int kHeight = 45;
constexpr int kRadius = 2;
constexpr int kTaps = 2 * kRadius + 1;
constexpr int kTile = 16;
constexpr int kTileWithHalo = kTile + 2 * kRadius;

__constant__ float coefficients[kTaps][kTaps];

__host__ __device__ float pixel_or_zero(const float* image, int x, int y) {
  const bool inside = x >= 0 && x < kWidth && y >= 0 && y < kHeight;
  return inside ? image[y * kWidth + x] : 0.0f;
}

__global__ void stencil(const float* in, float* out) {
  __shared__ float tile[kTileWithHalo][kTileWithHalo];
  const int left = blockIdx.x * kTile, top = blockIdx.y * kTile;

  // The halo makes the tile larger than the block, so some threads load several pixels.
  for (int row = threadIdx.y; row < kTileWithHalo; row += kTile)
    for (int col = threadIdx.x; col < kTileWithHalo; col += kTile)
      tile[row][col] = pixel_or_zero(in, left + col - kRadius, top + row - kRadius);
  __syncthreads();  // Other threads loaded this pixel's neighbours.

  const int x = left + threadIdx.x, y = top + threadIdx.y;
  if (x >= kWidth || y >= kHeight) return;
  float sum = 0.0f;
  for (int dy = 0; dy < kTaps; ++dy)
    for (int dx = 0; dx < kTaps; ++dx)
      sum += coefficients[dy][dx] * tile[threadIdx.y + dy][threadIdx.x + dx];
  out[y * kWidth + x] = sum;
}

float stencil_on_host(const float* image, const float weights[kTaps][kTaps], int x, int y) {
  float sum = 0.0f;
  for (int dy = 0; dy < kTaps; ++dy)
    for (int dx = 0; dx < kTaps; ++dx)
      sum += weights[dy][dx] * pixel_or_zero(image, x + dx - kRadius, y + dy - kRadius);
  return sum;
}

int main() {
  std::vector<float> image(kWidth * kHeight), result(image.size());
  for (size_t i = 0; i < image.size(); ++i) image[i] = (i * 37 % 101) / 101.0f;
  float weights[kTaps][kTaps];  // Asymmetric, so that a flipped index shows.
  for (int dy = 0; dy < kTaps; ++dy)
    for (int dx = 0; dx < kTaps; ++dx) weights[dy][dx] = (1 + dy * kTaps + dx) / 325.0f;

  const size_t bytes = image.size() * sizeof(float);
  float *d_in, *d_out;
  cudaMalloc(&d_in, bytes);
  cudaMalloc(&d_out, bytes);
  cudaMemcpy(d_in, image.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(coefficients, weights, sizeof(weights));

  dim3 blockDim(kTile, kTile);
  dim3 gridDim((kWidth + blockDim.x - 1) / blockDim.x, (kHeight + blockDim.y - 1) / blockDim.y);
  stencil<<<gridDim, blockDim>>>(d_in, d_out);
  cudaMemcpy(result.data(), d_out, bytes, cudaMemcpyDeviceToHost);
  cudaFree(d_in);
  cudaFree(d_out);

  bool right = cudaGetLastError() == cudaSuccess;
  for (int y = 0; y < kHeight; ++y)
    for (int x = 0; x < kWidth; ++x)
      right &=
          std::fabs(result[y * kWidth + x] - stencil_on_host(image.data(), weights, x, y)) < 1e-5f;
  std::printf("stencil on %d x %d pixels: %s\n", kWidth, kHeight, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
