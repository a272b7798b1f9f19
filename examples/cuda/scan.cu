// Blelloch's work-efficient exclusive scan. Each block scans a tile in dynamic shared memory; the
// tiles' totals are then scanned in the same way and added back as offsets.
#include <iostream>
#include <numeric>
#include <vector>

constexpr int kCount = 10007;
constexpr int kThreads = 128;
constexpr int kTile = 2 * kThreads;  // A power of two: the leaves of a binary tree.

// Leaves in each node of the tree the sum of the leaves below it.
__device__ void up_sweep(int* tree, int size) {
  for (int stride = 1; stride < size; stride *= 2) {
    __syncthreads();  // Other threads wrote the level below.
    const int right = (threadIdx.x + 1) * 2 * stride - 1;
    if (right < size) tree[right] += tree[right - stride];
  }
}

// Hands each node the sum of all the leaves to its left.
__device__ void down_sweep(int* tree, int size) {
  for (int stride = size / 2; stride > 0; stride /= 2) {
    const int right = (threadIdx.x + 1) * 2 * stride - 1;
    if (right < size) {
      const int left_sum = tree[right - stride];
      tree[right - stride] = tree[right];
      tree[right] += left_sum;
    }
    __syncthreads();  // Other threads read this level next.
  }
}

__global__ void scan_tiles(int* data, int n, int* totals) {
  extern __shared__ int tree[];
  const int size = 2 * blockDim.x;
  const int first = blockIdx.x * size;
  for (int i = threadIdx.x; i < size; i += blockDim.x)
    tree[i] = first + i < n ? data[first + i] : 0;

  up_sweep(tree, size);
  // Thread 0 alone wrote the root, and alone starts the way down, so this needs no barrier.
  if (threadIdx.x == 0) {
    totals[blockIdx.x] = tree[size - 1];
    tree[size - 1] = 0;
  }
  down_sweep(tree, size);

  for (int i = threadIdx.x; i < size && first + i < n; i += blockDim.x) data[first + i] = tree[i];
}

__global__ void add_offsets(int* data, int n, const int* offsets) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] += offsets[blockIdx.x];
}

void exclusive_scan_in_place(int* data, int n) {
  const int tiles = (n + kTile - 1) / kTile;
  int* totals = nullptr;
  cudaMalloc(&totals, tiles * sizeof(int));
  scan_tiles<<<tiles, kThreads, kTile * sizeof(int)>>>(data, n, totals);
  if (tiles > 1) {
    exclusive_scan_in_place(totals, tiles);
    add_offsets<<<tiles, kTile>>>(data, n, totals);
  }
  cudaDeviceSynchronize();
  cudaFree(totals);
}

int main() {
  std::vector<int> values(kCount), result(kCount), expected(kCount);
  for (int i = 0; i < kCount; ++i) values[i] = i * 31 % 17 - 5;
  std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0);

  int* data = nullptr;
  cudaMalloc(&data, kCount * sizeof(int));
  cudaMemcpy(data, values.data(), kCount * sizeof(int), cudaMemcpyHostToDevice);
  exclusive_scan_in_place(data, kCount);
  cudaMemcpy(result.data(), data, kCount * sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(data);

  const bool right = cudaGetLastError() == cudaSuccess && result == expected;
  std::cout << "exclusive scan of " << kCount << " ints: " << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
}
