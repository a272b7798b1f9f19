// The seven steps of Mark Harris's "Optimizing Parallel Reduction in CUDA". Each kernel removes one
// cost of the one before. The last warp uses shuffles, since lanes need not run in lockstep.
#include <cstdio>
#include <numeric>
#include <vector>

constexpr int kCount = 65536;  // A multiple of 2 * kThreads, so no kernel checks bounds.
constexpr int kThreads = 256;
constexpr int kBlocks = kCount / kThreads;
constexpr int kFewBlocks = 32;

// 1. The working threads are scattered among idle ones, so warps diverge.
__global__ void interleaved_divergent(const int* in, int* block_sums) {
  __shared__ int sums[kThreads];
  const unsigned t = threadIdx.x;
  sums[t] = in[blockIdx.x * blockDim.x + t];
  for (unsigned stride = 1; stride < blockDim.x; stride *= 2) {
    __syncthreads();
    if (t % (2 * stride) == 0) sums[t] += sums[t + stride];
  }
  if (t == 0) block_sums[blockIdx.x] = sums[0];
}

// 2. The lowest threads do the work, but their strided addresses cause bank conflicts.
__global__ void interleaved_strided(const int* in, int* block_sums) {
  __shared__ int sums[kThreads];
  const unsigned t = threadIdx.x;
  sums[t] = in[blockIdx.x * blockDim.x + t];
  for (unsigned stride = 1; stride < blockDim.x; stride *= 2) {
    __syncthreads();
    const unsigned i = 2 * stride * t;
    if (i < blockDim.x) sums[i] += sums[i + stride];
  }
  if (t == 0) block_sums[blockIdx.x] = sums[0];
}

// Adds the upper half of the sums onto the lower half, again and again, until `remaining` are left.
__device__ void fold_halves(int* sums, unsigned remaining) {
  for (unsigned stride = blockDim.x / 2; stride >= remaining; stride /= 2) {
    __syncthreads();
    if (threadIdx.x < stride) sums[threadIdx.x] += sums[threadIdx.x + stride];
  }
}

// 3. Neighbouring threads use neighbouring banks, but half the threads never add anything.
__global__ void sequential(const int* in, int* block_sums) {
  __shared__ int sums[kThreads];
  sums[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  fold_halves(sums, 1);
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sums[0];
}

// 4. Every thread adds two elements as it loads them, so half as many blocks will do.
__global__ void first_add_on_load(const int* in, int* block_sums) {
  __shared__ int sums[kThreads];
  const unsigned i = blockIdx.x * 2 * blockDim.x + threadIdx.x;
  sums[threadIdx.x] = in[i] + in[i + blockDim.x];
  fold_halves(sums, 1);
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sums[0];
}

// The whole block calls this, and its first warp adds the last 64 sums in registers.
__device__ void finish_in_warp(const int* sums, int* block_sums) {
  __syncthreads();  // The second warp wrote the upper 32.
  if (threadIdx.x >= 32) return;
  int sum = sums[threadIdx.x] + sums[threadIdx.x + 32];
#pragma unroll
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(0xffffffffu, sum, offset);
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sum;
}

// 5. Once one warp is left, the steps need neither barriers nor shared memory.
__global__ void last_warp_unrolled(const int* in, int* block_sums) {
  __shared__ int sums[kThreads];
  const unsigned i = blockIdx.x * 2 * blockDim.x + threadIdx.x;
  sums[threadIdx.x] = in[i] + in[i + blockDim.x];
  fold_halves(sums, 64);
  finish_in_warp(sums, block_sums);
}

template <unsigned kBlockSize>
__device__ void reduce_unrolled(int value, int* block_sums) {
  static_assert(kBlockSize >= 64 && (kBlockSize & (kBlockSize - 1)) == 0);
  __shared__ int sums[kBlockSize];
  sums[threadIdx.x] = value;
#pragma unroll
  for (unsigned stride = kBlockSize / 2; stride >= 64; stride /= 2) {
    __syncthreads();
    if (threadIdx.x < stride) sums[threadIdx.x] += sums[threadIdx.x + stride];
  }
  finish_in_warp(sums, block_sums);
}

// 6. With the block size known at compile time, no loop is left.
template <unsigned kBlockSize>
__global__ void fully_unrolled(const int* in, int* block_sums) {
  const unsigned i = blockIdx.x * 2 * kBlockSize + threadIdx.x;
  reduce_unrolled<kBlockSize>(in[i] + in[i + kBlockSize], block_sums);
}

// 7. Algorithm cascading: each thread first adds many elements, which amortises the tree.
template <unsigned kBlockSize>
__global__ void many_per_thread(const int* in, int* block_sums) {
  const unsigned grid_stride = gridDim.x * 2 * kBlockSize;
  int sum = 0;
  for (unsigned i = blockIdx.x * 2 * kBlockSize + threadIdx.x; i < kCount; i += grid_stride)
    sum += in[i] + in[i + kBlockSize];
  reduce_unrolled<kBlockSize>(sum, block_sums);
}

// Adds the blocks' sums, and clears them so that no step can pass on the work of the one before.
int take_total(int* block_sums, int blocks) {
  std::vector<int> sums(blocks);
  cudaMemcpy(sums.data(), block_sums, blocks * sizeof(int), cudaMemcpyDeviceToHost);
  cudaMemset(block_sums, 0, blocks * sizeof(int));
  return std::accumulate(sums.begin(), sums.end(), 0);
}

int main() {
  std::vector<int> values(kCount);
  for (int i = 0; i < kCount; ++i) values[i] = 1 + i * 7919 % 1009;
  const int expected = std::accumulate(values.begin(), values.end(), 0);

  int *in, *block_sums;
  cudaMalloc(&in, kCount * sizeof(int));
  cudaMalloc(&block_sums, kBlocks * sizeof(int));
  cudaMemcpy(in, values.data(), kCount * sizeof(int), cudaMemcpyHostToDevice);

  bool right = true;
  interleaved_divergent<<<kBlocks, kThreads>>>(in, block_sums);
  right &= take_total(block_sums, kBlocks) == expected;
  interleaved_strided<<<kBlocks, kThreads>>>(in, block_sums);
  right &= take_total(block_sums, kBlocks) == expected;
  sequential<<<kBlocks, kThreads>>>(in, block_sums);
  right &= take_total(block_sums, kBlocks) == expected;
  first_add_on_load<<<kBlocks / 2, kThreads>>>(in, block_sums);
  right &= take_total(block_sums, kBlocks / 2) == expected;
  last_warp_unrolled<<<kBlocks / 2, kThreads>>>(in, block_sums);
  right &= take_total(block_sums, kBlocks / 2) == expected;
  fully_unrolled<kThreads><<<kBlocks / 2, kThreads>>>(in, block_sums);
  right &= take_total(block_sums, kBlocks / 2) == expected;
  many_per_thread<kThreads><<<kFewBlocks, kThreads>>>(in, block_sums);
  right &= take_total(block_sums, kFewBlocks) == expected;
  cudaFree(in);
  cudaFree(block_sums);

  right &= cudaGetLastError() == cudaSuccess;
  std::printf("seven reductions of %d ints: %s\n", kCount, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
