// A least-significant-digit radix sort, one bit a pass. Each pass is a stable split: keys whose bit
// is 0 go before those whose bit is 1. A ballot and a population count rank a key within its warp.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <utility>
#include <vector>

namespace {

constexpr int kCount = 3001;
constexpr int kKeyBits = 10;  // The higher bits ride along, and show whether the sort is stable.
constexpr int kThreads = 128;
constexpr int kWarps = kThreads / 32;
constexpr int kBlocks = (kCount + kThreads - 1) / kThreads;

__global__ void count_ones(const uint32_t* keys, int n, int bit, int* block_ones) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const unsigned votes = __ballot_sync(~0u, i < n && (keys[i] >> bit & 1));
  if (threadIdx.x % 32 == 0) atomicAdd(&block_ones[blockIdx.x], __popc(votes));
}

// An exclusive scan, with the total at the end. One thread will do for so few blocks.
__global__ void scan_counts(const int* block_ones, int* block_offsets) {
  block_offsets[0] = 0;
  for (int b = 0; b < kBlocks; ++b) block_offsets[b + 1] = block_offsets[b] + block_ones[b];
}

__global__ void split(const uint32_t* in, uint32_t* out, int n, int bit, const int* block_offsets) {
  __shared__ int warp_ones[kWarps];
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const uint32_t key = i < n ? in[i] : 0;  // Threads past the end still vote, for 0.
  const bool is_one = key >> bit & 1;
  const unsigned votes = __ballot_sync(~0u, is_one);
  if (lane == 0) warp_ones[warp] = __popc(votes);
  __syncthreads();  // Each warp needs the counts of the warps before it.
  if (i >= n) return;

  const unsigned lower_lanes = (1u << lane) - 1;
  int ones_before = block_offsets[blockIdx.x] + __popc(votes & lower_lanes);
  for (int w = 0; w < warp; ++w) ones_before += warp_ones[w];
  const int zeros = n - block_offsets[kBlocks];
  out[is_one ? zeros + ones_before : i - ones_before] = key;
}

void radix_sort(std::vector<uint32_t>& keys) {
  const size_t bytes = kCount * sizeof(uint32_t);
  uint32_t *in, *out;
  int *block_ones, *block_offsets;
  cudaMalloc(&in, bytes);
  cudaMalloc(&out, bytes);
  cudaMalloc(&block_ones, kBlocks * sizeof(int));
  cudaMalloc(&block_offsets, (kBlocks + 1) * sizeof(int));
  cudaMemcpy(in, keys.data(), bytes, cudaMemcpyDefault);
  for (int bit = 0; bit < kKeyBits; ++bit) {
    cudaMemset(block_ones, 0, kBlocks * sizeof(int));
    count_ones<<<kBlocks, kThreads>>>(in, kCount, bit, block_ones);
    scan_counts<<<1, 1>>>(block_ones, block_offsets);
    split<<<kBlocks, kThreads>>>(in, out, kCount, bit, block_offsets);
    std::swap(in, out);
  }
  cudaMemcpy(keys.data(), in, bytes, cudaMemcpyDefault);
  cudaFree(in);
  cudaFree(out);
  cudaFree(block_ones);
  cudaFree(block_offsets);
}

}  // namespace

int main() {
  std::vector<uint32_t> keys(kCount);
  std::generate(keys.begin(), keys.end(), std::mt19937(7));
  std::vector<uint32_t> expected = keys;
  std::stable_sort(expected.begin(), expected.end(), [](uint32_t a, uint32_t b) {
    return a % (1u << kKeyBits) < b % (1u << kKeyBits);
  });

  radix_sort(keys);
  const bool right = cudaGetLastError() == cudaSuccess && keys == expected;
  std::printf("radix sort of %d keys: %s\n", kCount, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
