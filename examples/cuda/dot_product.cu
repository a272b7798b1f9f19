// A dot product in one launch, on managed memory. Each block publishes its partial sum and takes a
// ticket; the block that draws the last ticket adds the partial sums, always in the same order.
#include <cmath>
#include <cstdio>
#include <cstdlib>

constexpr int kLength = 30011;
constexpr int kThreads = 128;  // A power of two, for the reduction tree.
constexpr int kBlocks = 13;

__device__ unsigned int tickets_taken = 0;

// Every thread of the block must call this. Only thread 0 gets the sum.
__device__ float block_sum(float value) {
  __shared__ float sums[kThreads];
  sums[threadIdx.x] = value;
  for (unsigned stride = kThreads / 2; stride > 0; stride /= 2) {
    __syncthreads();  // Another thread wrote the upper operand.
    if (threadIdx.x < stride) sums[threadIdx.x] += sums[threadIdx.x + stride];
  }
  return threadIdx.x == 0 ? sums[0] : 0.0f;
}

__global__ void dot_product(const float* a, const float* b, int n, float* partials, float* result) {
  __shared__ bool is_last_block;
  float sum = 0.0f;
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < n; i += gridDim.x * kThreads)
    sum += a[i] * b[i];
  sum = block_sum(sum);

  if (threadIdx.x == 0) {
    partials[blockIdx.x] = sum;
    __threadfence();  // Release: whoever sees this ticket taken also sees the partial sum.
    // atomicInc wraps to 0 after the last ticket, ready for another launch.
    is_last_block = atomicInc(&tickets_taken, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();  // Acquire: the partial sums are read only after the ticket.
  }
  __syncthreads();  // The whole block learns what thread 0 drew.
  if (!is_last_block) return;

  sum = 0.0f;
  for (unsigned i = threadIdx.x; i < gridDim.x; i += kThreads) sum += partials[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *result = sum;
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

float* managed_floats(int count) {
  float* buffer = nullptr;
  check(cudaMallocManaged(&buffer, count * sizeof(float)));
  return buffer;
}

int main() {
  float *a = managed_floats(kLength), *b = managed_floats(kLength);
  float *partials = managed_floats(kBlocks), *result = managed_floats(1);
  double expected = 0.0;
  for (int i = 0; i < kLength; ++i) {
    a[i] = 0.5f + (i % 23) / 23.0f;
    b[i] = 1.5f - (i % 7) / 7.0f;
    expected += static_cast<double>(a[i]) * b[i];
  }

  dot_product<<<kBlocks, kThreads>>>(a, b, kLength, partials, result);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());  // No copy waits for the kernel here, so the host must.

  const bool right = std::fabs(*result - expected) < 5e-6 * expected;
  std::printf("dot product of %d floats: %s\n", kLength, right ? "right" : "WRONG");
  check(cudaFree(a));
  check(cudaFree(b));
  check(cudaFree(partials));
  check(cudaFree(result));
  return right ? 0 : 1;
}
