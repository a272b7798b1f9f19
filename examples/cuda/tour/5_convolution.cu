// Chapter 5 of the CUDA tour. A 3 x 3 convolution of one image, directly and as an implicit GEMM.
// x is [row][column][channel], w is [filter][r][s][channel], and y is [row][column][filter].
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kHeight = 8, kWidth = 12, kChannels = 16, kFilters = 32;
constexpr int kWindow = 3, kPadding = 1;  // So y has as many pixels as x.
constexpr int kPixels = kHeight * kWidth;
constexpr int kPatchSize = kWindow * kWindow * kChannels;
constexpr int kTile = 16;
static_assert(kPixels % kTile == 0 && kFilters % kTile == 0 && kPatchSize % kTile == 0);

// One output, by the definition. The host calls it too, for the check.
__host__ __device__ float convolve_at(const float* x, const float* w, int pixel, int filter) {
  float sum = 0;
  for (int r = 0; r < kWindow; ++r) {
    for (int s = 0; s < kWindow; ++s) {
      const int row = pixel / kWidth + r - kPadding;
      const int column = pixel % kWidth + s - kPadding;
      if (row < 0 || row >= kHeight || column < 0 || column >= kWidth) continue;
      const float* inputs = x + (row * kWidth + column) * kChannels;
      const float* weights = w + filter * kPatchSize + (r * kWindow + s) * kChannels;
      for (int c = 0; c < kChannels; ++c) sum += inputs[c] * weights[c];
    }
  }
  return sum;
}

__global__ void direct(const float* x, const float* w, float* y) {
  const int pixel = blockIdx.y * kTile + threadIdx.y;
  const int filter = blockIdx.x * kTile + threadIdx.x;
  y[pixel * kFilters + filter] = convolve_at(x, w, pixel, filter);
}

// A value of the patch matrix, which is never stored. It has a row for each output pixel.
__device__ float patch_at(const float* x, int pixel, int element) {
  const int tap = element / kChannels;
  const int row = pixel / kWidth + tap / kWindow - kPadding;
  const int column = pixel % kWidth + tap % kWindow - kPadding;
  if (row < 0 || row >= kHeight || column < 0 || column >= kWidth) return 0;
  return x[(row * kWidth + column) * kChannels + element % kChannels];
}

// The tiled product of the patch matrix and the filters.
__global__ void implicit_gemm(const float* x, const float* w, float* y) {
  __shared__ float patches[kTile][kTile];
  __shared__ float filters[kTile][kTile + 1];  // Lanes read it down a column.
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int first_pixel = blockIdx.y * kTile;
  const int first_filter = blockIdx.x * kTile;
  float sum = 0;
  for (int done = 0; done < kPatchSize; done += kTile) {
    patches[ty][tx] = patch_at(x, first_pixel + ty, done + tx);
    filters[ty][tx] = w[(first_filter + ty) * kPatchSize + done + tx];
    __syncthreads();  // The tiles are complete.
    for (int k = 0; k < kTile; ++k) sum += patches[ty][k] * filters[tx][k];
    __syncthreads();  // Nobody reads them any more.
  }
  y[(first_pixel + ty) * kFilters + first_filter + tx] = sum;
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
  constexpr int kOutputs = kPixels * kFilters;
  const std::vector<float> image = whole_numbers(kPixels * kChannels);
  const std::vector<float> weights = whole_numbers(kFilters * kPatchSize);
  std::vector<float> expected(kOutputs);
  for (int i = 0; i < kOutputs; ++i)
    expected[i] = convolve_at(image.data(), weights.data(), i / kFilters, i % kFilters);
  float* x = to_device(image);
  float* w = to_device(weights);
  float* y = to_device(std::vector<float>(kOutputs));

  const dim3 grid(kFilters / kTile, kPixels / kTile), block(kTile, kTile);
  bool right = true;
  direct<<<grid, block>>>(x, w, y);
  right &= take(y, kOutputs) == expected;
  implicit_gemm<<<grid, block>>>(x, w, y);
  right &= take(y, kOutputs) == expected;
  for (float* buffer : {x, w, y}) cudaFree(buffer);

  right &= cudaGetLastError() == cudaSuccess;
  std::printf("two convolutions with %d filters: %s\n", kFilters, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
