// The sizes of lab 12's layer. x, y and their gradients are [row][column][channel].
#pragma once

struct Pool {
  int height, width, channels;  // Of x.
  int window, stride, padding;

  __host__ __device__ int out_height() const {
    return (height + 2 * padding - window) / stride + 1;
  }
  __host__ __device__ int out_width() const { return (width + 2 * padding - window) / stride + 1; }
  __host__ __device__ int inputs() const { return height * width * channels; }
  __host__ __device__ int outputs() const { return out_height() * out_width() * channels; }
};

// The arrays are on the device. The padding is zeros, so every mean is over window * window values.
void pool_forward(Pool pool, const float* x, float* y);
void pool_backward(Pool pool, const float* dy, float* dx);
