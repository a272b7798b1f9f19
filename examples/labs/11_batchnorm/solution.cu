// The solution to lab 11. In both kernels a thread keeps to one channel and walks down the rows.
#include "lab.h"

constexpr int kBlockChannels = 32;
constexpr int kBlockRows = 8;

struct Sums {
  float dbias, dweight;
};

__device__ Sums sum_my_rows(const Backward& pass, int channel) {
  const float mean = pass.mean[channel];
  const float inverse_deviation = pass.inverse_deviation[channel];
  Sums sums{};
  for (int row = threadIdx.y; row < pass.rows; row += kBlockRows) {
    const int i = row * pass.channels + channel;
    const float dy = pass.dy[i];
    sums.dbias += dy;
    sums.dweight += dy * (pass.x[i] - mean) * inverse_deviation;
  }
  return sums;
}

__global__ void parameter_gradients(Backward pass) {
  __shared__ float dbias[kBlockRows][kBlockChannels];
  __shared__ float dweight[kBlockRows][kBlockChannels];
  const int channel = blockIdx.x * kBlockChannels + threadIdx.x;
  const bool has_channel = channel < pass.channels;  // The others must still reach the barrier.
  Sums sums = has_channel ? sum_my_rows(pass, channel) : Sums{};
  dbias[threadIdx.y][threadIdx.x] = sums.dbias;
  dweight[threadIdx.y][threadIdx.x] = sums.dweight;
  __syncthreads();  // The first warp now adds what the others found.
  if (threadIdx.y > 0 || !has_channel) return;
  for (int other = 1; other < kBlockRows; ++other) {
    sums.dbias += dbias[other][threadIdx.x];
    sums.dweight += dweight[other][threadIdx.x];
  }
  pass.dbias[channel] = sums.dbias;
  pass.dweight[channel] = sums.dweight;
}

__global__ void input_gradient(Backward pass) {
  const int channel = blockIdx.x * kBlockChannels + threadIdx.x;
  if (channel >= pass.channels) return;
  const float mean = pass.mean[channel];
  const float inverse_deviation = pass.inverse_deviation[channel];
  const float scale = pass.weight[channel] * inverse_deviation;
  const Sums sums{pass.dbias[channel], pass.dweight[channel]};
  for (int row = threadIdx.y; row < pass.rows; row += kBlockRows) {
    const int i = row * pass.channels + channel;
    const float normalised = (pass.x[i] - mean) * inverse_deviation;
    pass.dx[i] = scale * (pass.dy[i] - (sums.dbias + normalised * sums.dweight) / pass.rows);
  }
}

void batchnorm_backward(Backward pass) {
  const int blocks = (pass.channels + kBlockChannels - 1) / kBlockChannels;
  const dim3 block(kBlockChannels, kBlockRows);
  parameter_gradients<<<blocks, block>>>(pass);
  input_gradient<<<blocks, block>>>(pass);
}
