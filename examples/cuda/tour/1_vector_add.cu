// Chapter 1 of the CUDA tour. Adds two vectors, with a thread for each element.
#include <cstdio>
#include <vector>

constexpr int kCount = 1000;
constexpr int kThreads = 256;  // In each block.

__global__ void add(const float* a, const float* b, float* sum, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;  // The last block has threads to spare.
  sum[i] = a[i] + b[i];
}

int main() {
  std::vector<float> a(kCount), b(kCount), sum(kCount);
  for (int i = 0; i < kCount; ++i) {
    a[i] = i;
    b[i] = 2 * i;
  }

  const size_t bytes = kCount * sizeof(float);
  float *device_a, *device_b, *device_sum;
  cudaMalloc(&device_a, bytes);
  cudaMalloc(&device_b, bytes);
  cudaMalloc(&device_sum, bytes);
  cudaMemcpy(device_a, a.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(device_b, b.data(), bytes, cudaMemcpyHostToDevice);

  const int blocks = (kCount + kThreads - 1) / kThreads;
  add<<<blocks, kThreads>>>(device_a, device_b, device_sum, kCount);

  cudaMemcpy(sum.data(), device_sum, bytes, cudaMemcpyDeviceToHost);  // Waits for the kernel.
  cudaFree(device_a);
  cudaFree(device_b);
  cudaFree(device_sum);

  bool right = cudaGetLastError() == cudaSuccess;
  for (int i = 0; i < kCount; ++i) right &= sum[i] == a[i] + b[i];
  std::printf("the sum of two vectors of %d floats: %s\n", kCount, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
