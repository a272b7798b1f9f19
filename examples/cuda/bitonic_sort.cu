// Batcher's bitonic sorting network. Steps whose pairs lie within a tile run in shared memory with
// a barrier between them; each longer stride takes a launch, which is a barrier for the whole grid.
#include <algorithm>
#include <climits>
#include <iostream>
#include <vector>

using namespace std;

const int kCount = 1777;
const int kPadded = 2048;  // The network needs a power of two.
const int kThreads = 128;
const int kTile = 2 * kThreads;  // A thread orders one pair at each step.

// The lower index of the given pair, among the pairs whose keys lie `stride` apart.
__device__ inline int lower_index(int pair, int stride) { return 2 * pair - (pair & (stride - 1)); }

__device__ inline void compare_exchange(int& low, int& high, bool ascending) {
  int a = low, b = high;
  low = ascending ? min(a, b) : max(a, b);
  high = ascending ? max(a, b) : min(a, b);
}

// Runs of length `run` ascend and descend in turn, so each two form the next bitonic sequence.
__global__ void step_across_tiles(int* keys, int run, int stride) {
  int i = lower_index(blockIdx.x * blockDim.x + threadIdx.x, stride);
  compare_exchange(keys[i], keys[i + stride], (i & run) == 0);
}

// Takes every step with a stride below kTile, for the run lengths from first_run to last_run.
__global__ void steps_within_tile(int* keys, int first_run, int last_run) {
  __shared__ int tile[kTile];
  int first = blockIdx.x * kTile;
  for (int i = threadIdx.x; i < kTile; i += kThreads) tile[i] = keys[first + i];
  __syncthreads();  // A thread's first pair may have been loaded by others.

  for (int run = first_run; run <= last_run; run *= 2) {
    for (int stride = min(run, kTile) / 2; stride > 0; stride /= 2) {
      int i = lower_index(threadIdx.x, stride);
      compare_exchange(tile[i], tile[i + stride], ((first + i) & run) == 0);
      __syncthreads();  // The next step pairs the keys differently.
    }
  }
  for (int i = threadIdx.x; i < kTile; i += kThreads) keys[first + i] = tile[i];
}

void bitonic_sort(int* keys, int n) {
  int tiles = n / kTile;
  steps_within_tile<<<tiles, kThreads>>>(keys, 2, kTile);
  for (int run = 2 * kTile; run <= n; run *= 2) {
    for (int stride = run / 2; stride >= kTile; stride /= 2)
      step_across_tiles<<<tiles, kThreads>>>(keys, run, stride);
    steps_within_tile<<<tiles, kThreads>>>(keys, run, run);
  }
}

int main() {
  vector<int> keys(kPadded, INT_MAX);  // The padding sorts to the end.
  for (int i = 0; i < kCount; i++) keys[i] = (i * i * 31 + i * 7) % 2003 - 1000;
  vector<int> expected = keys;
  sort(expected.begin(), expected.end());

  int* dev_keys;
  cudaMalloc((void**)&dev_keys, kPadded * sizeof(int));
  cudaMemcpy(dev_keys, keys.data(), kPadded * sizeof(int), cudaMemcpyHostToDevice);
  bitonic_sort(dev_keys, kPadded);
  cudaMemcpy(keys.data(), dev_keys, kPadded * sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(dev_keys);

  bool right = cudaGetLastError() == cudaSuccess && keys == expected;
  cout << "bitonic sort of " << kCount << " keys: " << (right ? "right" : "WRONG") << endl;
  return right ? 0 : 1;
}
