// Lab 11. Batchnorm's backward pass, on the arrays in lab.h. For each channel,
//   normalised = (x - mean) * inverse_deviation
//   dbias      = the sum over the rows of dy
//   dweight    = the sum over the rows of dy * normalised
//   dx         = weight * inverse_deviation * (dy - (dbias + normalised * dweight) / rows)
// This kernel is right, but a warp reads down a column, and its sums go through atomics on one
// address. Make warps read along rows, and keep the numbers of a channel in registers while you
// walk down it. You may use several launches. The sizes need not be multiples of 32.
#include "lab.h"

constexpr int kThreads = 64;

// Your turn.
__global__ void backward_kernel(Backward pass) {
  __shared__ float dbias, dweight;
  const int channel = blockIdx.x;
  const float mean = pass.mean[channel];
  const float inverse_deviation = pass.inverse_deviation[channel];
  if (threadIdx.x == 0) dbias = dweight = 0;
  __syncthreads();  // The sums start at zero.
  for (int row = threadIdx.x; row < pass.rows; row += kThreads) {
    const int i = row * pass.channels + channel;
    const float dy = pass.dy[i];
    atomicAdd(&dbias, dy);
    atomicAdd(&dweight, dy * (pass.x[i] - mean) * inverse_deviation);
  }
  __syncthreads();  // The sums are complete.
  const float scale = pass.weight[channel] * inverse_deviation;
  for (int row = threadIdx.x; row < pass.rows; row += kThreads) {
    const int i = row * pass.channels + channel;
    const float normalised = (pass.x[i] - mean) * inverse_deviation;
    pass.dx[i] = scale * (pass.dy[i] - (dbias + normalised * dweight) / pass.rows);
  }
  if (threadIdx.x > 0) return;
  pass.dbias[channel] = dbias;
  pass.dweight[channel] = dweight;
}

void batchnorm_backward(Backward pass) { backward_kernel<<<pass.channels, kThreads>>>(pass); }
