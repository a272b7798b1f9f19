// The solution to lab 12.
#include "lab.h"

constexpr int kThreads = 256;

// Positions along one axis, from `first` to `last` inclusive.
struct Span {
  int first, last;
};

__device__ Span inputs_under(const Pool& pool, int out, int inputs) {
  const int start = out * pool.stride - pool.padding;
  return {max(start, 0), min(start + pool.window, inputs) - 1};
}

// It is empty if the stride steps over this input.
__device__ Span windows_over(const Pool& pool, int in, int outputs) {
  const int padded = in + pool.padding;
  return {padded < pool.window ? 0 : (padded - pool.window) / pool.stride + 1,
          min(padded / pool.stride, outputs - 1)};
}

// Both passes add up a rectangle of one channel, and divide by the window's area.
__device__ float pooled(const Pool& pool, const float* channel, int width, Span rows,
                        Span columns) {
  float sum = 0;
  for (int row = rows.first; row <= rows.last; ++row) {
    for (int column = columns.first; column <= columns.last; ++column)
      sum += channel[(row * width + column) * pool.channels];
  }
  return sum / (pool.window * pool.window);
}

__global__ void forward_kernel(Pool pool, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pool.outputs()) return;
  const int pixel = i / pool.channels, channel = i % pool.channels;
  const Span rows = inputs_under(pool, pixel / pool.out_width(), pool.height);
  const Span columns = inputs_under(pool, pixel % pool.out_width(), pool.width);
  y[i] = pooled(pool, x + channel, pool.width, rows, columns);
}

__global__ void backward_kernel(Pool pool, const float* dy, float* dx) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pool.inputs()) return;
  const int pixel = i / pool.channels, channel = i % pool.channels;
  const Span rows = windows_over(pool, pixel / pool.width, pool.out_height());
  const Span columns = windows_over(pool, pixel % pool.width, pool.out_width());
  dx[i] = pooled(pool, dy + channel, pool.out_width(), rows, columns);
}

void pool_forward(Pool pool, const float* x, float* y) {
  forward_kernel<<<(pool.outputs() + kThreads - 1) / kThreads, kThreads>>>(pool, x, y);
}

void pool_backward(Pool pool, const float* dy, float* dx) {
  backward_kernel<<<(pool.inputs() + kThreads - 1) / kThreads, kThreads>>>(pool, dy, dx);
}
