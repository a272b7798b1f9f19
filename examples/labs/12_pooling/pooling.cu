// Lab 12. Average pooling, both ways. An output is the mean of its window, so backward each input
// gets the sum of dy over the windows that cover it, divided by window * window. lab.h gives the
// layouts. The forward kernel is right, but its neighbouring threads take different pixels, so its
// loads are not coalesced. Mend that, and write the backward pass as a gather.
#include "lab.h"

constexpr int kThreads = 256;

// Your turn.
__global__ void forward_kernel(Pool pool, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pool.outputs()) return;
  const int pixels = pool.out_height() * pool.out_width();
  const int pixel = i % pixels, channel = i / pixels;
  const int top = pixel / pool.out_width() * pool.stride - pool.padding;
  const int left = pixel % pool.out_width() * pool.stride - pool.padding;
  const int bottom = min(top + pool.window, pool.height);
  const int right = min(left + pool.window, pool.width);
  float sum = 0;
  for (int row = max(top, 0); row < bottom; ++row) {
    for (int column = max(left, 0); column < right; ++column)
      sum += x[(row * pool.width + column) * pool.channels + channel];
  }
  y[pixel * pool.channels + channel] = sum / (pool.window * pool.window);
}

// Your turn.
__global__ void backward_kernel(Pool pool, const float* dy, float* dx) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < pool.inputs()) dx[i] = 0;
}

void pool_forward(Pool pool, const float* x, float* y) {
  forward_kernel<<<(pool.outputs() + kThreads - 1) / kThreads, kThreads>>>(pool, x, y);
}

void pool_backward(Pool pool, const float* dy, float* dx) {
  backward_kernel<<<(pool.inputs() + kThreads - 1) / kThreads, kThreads>>>(pool, dy, dx);
}
