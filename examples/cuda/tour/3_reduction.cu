// Chapter 3 of the CUDA tour. Four ways to add up a vector, each cheaper than the one before.
#include <cstdio>
#include <vector>

constexpr int kCount = 30000;
constexpr int kThreads = 256;  // A power of two, so that the trees can halve it.
constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

__global__ void atomic_each(const float* in, float* total, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(total, in[i]);
}

// The threads that still work are spread ever more thinly over the warps.
__global__ void scattered_tree(const float* in, float* total, int count) {
  __shared__ float sums[kThreads];
  const int t = threadIdx.x;
  const int i = blockIdx.x * blockDim.x + t;
  sums[t] = i < count ? in[i] : 0;
  for (int stride = 1; stride < kThreads; stride *= 2) {
    __syncthreads();  // Another thread wrote sums[t + stride].
    if (t % (2 * stride) == 0) sums[t] += sums[t + stride];
  }
  if (t == 0) atomicAdd(total, sums[0]);
}

// The threads that still work are the lowest, so most warps work whole or not at all.
__global__ void packed_tree(const float* in, float* total, int count) {
  __shared__ float sums[kThreads];
  const int t = threadIdx.x;
  const int i = blockIdx.x * blockDim.x + t;
  sums[t] = i < count ? in[i] : 0;
  for (int stride = kThreads / 2; stride > 0; stride /= 2) {
    __syncthreads();  // Another thread wrote sums[t + stride].
    if (t < stride) sums[t] += sums[t + stride];
  }
  if (t == 0) atomicAdd(total, sums[0]);
}

// All 32 lanes must call this. Lane 0 gets the sum of their values.
__device__ float warp_sum(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value += __shfl_down_sync(kAllLanes, value, distance);
  return value;
}

// Each thread adds many elements in a register before any threads have to cooperate.
__global__ void shuffles(const float* in, float* total, int count) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    sum += in[i];
  sum = warp_sum(sum);
  if (threadIdx.x % kWarp == 0) atomicAdd(total, sum);
}

// Fetches the total, and clears it for the next kernel.
float take(float* total) {
  float value = 0;
  cudaMemcpy(&value, total, sizeof(float), cudaMemcpyDeviceToHost);
  cudaMemset(total, 0, sizeof(float));
  return value;
}

int main() {
  std::vector<float> values(kCount);
  float expected = 0;
  for (int i = 0; i < kCount; ++i) {
    values[i] = 1 + i % 7;  // Small whole numbers add exactly, in any order.
    expected += values[i];
  }

  float *in, *total;
  cudaMalloc(&in, kCount * sizeof(float));
  cudaMalloc(&total, sizeof(float));
  cudaMemcpy(in, values.data(), kCount * sizeof(float), cudaMemcpyHostToDevice);
  cudaMemset(total, 0, sizeof(float));

  const int blocks = (kCount + kThreads - 1) / kThreads;
  bool right = true;
  atomic_each<<<blocks, kThreads>>>(in, total, kCount);
  right &= take(total) == expected;
  scattered_tree<<<blocks, kThreads>>>(in, total, kCount);
  right &= take(total) == expected;
  packed_tree<<<blocks, kThreads>>>(in, total, kCount);
  right &= take(total) == expected;
  shuffles<<<8, kThreads>>>(in, total, kCount);
  right &= take(total) == expected;
  cudaFree(in);
  cudaFree(total);

  right &= cudaGetLastError() == cudaSuccess;
  std::printf("four sums of %d floats: %s\n", kCount, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
