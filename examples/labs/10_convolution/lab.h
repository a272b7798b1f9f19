// The sizes of lab 10's layer. Its arrays are
//   x [image][row][column][channel]    w [filter][r][s][channel]
//   y [image][row][column][filter]     bias [filter]
#pragma once

struct Layer {
  int images, height, width, channels;  // Of x.
  int filters, window, stride, padding;

  __host__ __device__ int out_height() const {
    return (height + 2 * padding - window) / stride + 1;
  }
  __host__ __device__ int out_width() const { return (width + 2 * padding - window) / stride + 1; }
  __host__ __device__ int out_pixels() const { return images * out_height() * out_width(); }
  __host__ __device__ int patch_size() const { return window * window * channels; }
};

// y = ReLU(convolution(x, w) + bias). All four arrays are on the device.
void convolve(Layer layer, const float* x, const float* w, const float* bias, float* y);
