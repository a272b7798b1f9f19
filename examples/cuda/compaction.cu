// Stream compaction with warp-aggregated atomics. The lanes that keep their element elect a leader,
// which reserves room for all of them with one atomic. The output's order is unspecified.
#include <cooperative_groups.h>

#include <algorithm>
#include <iostream>
#include <iterator>
#include <vector>

namespace cg = cooperative_groups;

constexpr int kCount = 20011;
constexpr int kThreads = 256;

__device__ unsigned int kept_count;

struct IsMultipleOf {
  int divisor;
  __host__ __device__ bool operator()(int value) const { return value % divisor == 0; }
};

// Correct for whichever lanes happen to arrive together; the more there are, the fewer atomics.
__device__ unsigned int reserve_slot() {
  cg::coalesced_group active = cg::coalesced_threads();
  unsigned int first_slot = 0;
  if (active.thread_rank() == 0) first_slot = atomicAdd(&kept_count, active.size());
  return active.shfl(first_slot, 0) + active.thread_rank();
}

template <typename T, typename Predicate>
__global__ void compact(const T* in, T* out, int n, Predicate keep) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const T value = in[i];
  if (keep(value)) out[reserve_slot()] = value;
}

template <typename T, typename Predicate>
std::vector<T> compact_on_device(const std::vector<T>& values, Predicate keep) {
  const int n = static_cast<int>(values.size());
  T *in = nullptr, *out = nullptr;
  cudaMalloc(&in, n * sizeof(T));
  cudaMalloc(&out, n * sizeof(T));
  cudaMemcpy(in, values.data(), n * sizeof(T), cudaMemcpyHostToDevice);

  unsigned int count = 0;
  cudaMemcpyToSymbol(kept_count, &count, sizeof(count));
  compact<T><<<(n + kThreads - 1) / kThreads, kThreads>>>(in, out, n, keep);
  cudaMemcpyFromSymbol(&count, kept_count, sizeof(count));

  std::vector<T> kept(count);
  cudaMemcpy(kept.data(), out, count * sizeof(T), cudaMemcpyDeviceToHost);
  cudaFree(in);
  cudaFree(out);
  return kept;
}

int main() {
  std::vector<int> values(kCount), expected;
  for (int i = 0; i < kCount; ++i) values[i] = i * 7919 % kCount;
  const IsMultipleOf keep{3};
  std::copy_if(values.begin(), values.end(), std::back_inserter(expected), keep);

  std::vector<int> kept = compact_on_device(values, keep);
  std::sort(kept.begin(), kept.end());
  std::sort(expected.begin(), expected.end());
  const bool right = cudaGetLastError() == cudaSuccess && kept == expected;
  std::cout << "compaction kept " << kept.size() << " of " << kCount
            << " ints: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
}
