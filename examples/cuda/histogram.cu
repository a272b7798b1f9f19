// A histogram by privatisation. Each block counts into its own copy of the bins in shared memory,
// where atomics are cheap and few threads contend, and adds that copy to the global bins once.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CUDA_CHECK(call)                                                              \
  do {                                                                                \
    cudaError_t status = (call);                                                      \
    if (status != cudaSuccess) {                                                      \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
      exit(1);                                                                        \
    }                                                                                 \
  } while (0)

const int kBytes = 50021;
const int kBins = 256;
const int kThreads = 128;
const int kBlocks = 6;

__global__ void histogram(const unsigned char* data, int n, unsigned int* bins) {
  __shared__ unsigned int private_bins[kBins];
  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) private_bins[bin] = 0;
  __syncthreads();  // No thread may count into a bin that is yet to be cleared.

  // A grid-stride loop: neighbouring threads read neighbouring bytes, so the loads coalesce.
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&private_bins[data[i]], 1u);
  __syncthreads();  // A bin is complete only when every thread has finished counting.

  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) {
    unsigned int count = private_bins[bin];
    if (count > 0) atomicAdd(&bins[bin], count);
  }
}

int main(void) {
  unsigned char* h_data = (unsigned char*)malloc(kBytes);
  unsigned int h_bins[kBins] = {0}, expected[kBins] = {0};
  unsigned int state = 1;
  for (int i = 0; i < kBytes; i++) {
    state = state * 1664525u + 1013904223u;
    h_data[i] = (state >> 24) & (state >> 16);  // The AND skews the data: a few bins are hot.
    expected[h_data[i]]++;
  }

  unsigned char* d_data;
  unsigned int* d_bins;
  CUDA_CHECK(cudaMalloc((void**)&d_data, kBytes));
  CUDA_CHECK(cudaMalloc((void**)&d_bins, sizeof(h_bins)));
  CUDA_CHECK(cudaMemcpy(d_data, h_data, kBytes, cudaMemcpyHostToDevice));
  CUDA_CHECK(cudaMemset(d_bins, 0, sizeof(h_bins)));

  histogram<<<kBlocks, kThreads>>>(d_data, kBytes, d_bins);
  CUDA_CHECK(cudaGetLastError());
  CUDA_CHECK(cudaMemcpy(h_bins, d_bins, sizeof(h_bins), cudaMemcpyDeviceToHost));
  CUDA_CHECK(cudaFree(d_data));
  CUDA_CHECK(cudaFree(d_bins));
  free(h_data);

  bool right = memcmp(h_bins, expected, sizeof(expected)) == 0;
  printf("histogram of %d bytes: %s\n", kBytes, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
