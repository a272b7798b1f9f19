// Lab 10. A whole convolution layer: a batch of images, any window, stride and padding, and then
// a bias and a ReLU. lab.h gives the layouts. This kernel is right, but every thread loads its own
// patch and its own filter. Make it an implicit GEMM, still in one launch. The sizes need not be
// multiples of a tile.
#include "lab.h"

constexpr int kThreads = 256;

// Your turn.
__global__ void convolve_kernel(Layer layer, const float* x, const float* w, const float* bias,
                                float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= layer.out_pixels() * layer.filters) return;
  const int pixel = i / layer.filters, filter = i % layer.filters;
  const int image = pixel / layer.out_width() / layer.out_height();
  const int top = pixel / layer.out_width() % layer.out_height() * layer.stride - layer.padding;
  const int left = pixel % layer.out_width() * layer.stride - layer.padding;
  float sum = bias[filter];
  for (int tap = 0; tap < layer.window * layer.window; ++tap) {
    const int row = top + tap / layer.window, column = left + tap % layer.window;
    if (row < 0 || row >= layer.height || column < 0 || column >= layer.width) continue;
    const float* inputs =
        x + ((image * layer.height + row) * layer.width + column) * layer.channels;
    const float* weights = w + filter * layer.patch_size() + tap * layer.channels;
    for (int c = 0; c < layer.channels; ++c) sum += inputs[c] * weights[c];
  }
  y[i] = fmaxf(sum, 0.0f);
}

void convolve(Layer layer, const float* x, const float* w, const float* bias, float* y) {
  const int blocks = (layer.out_pixels() * layer.filters + kThreads - 1) / kThreads;
  convolve_kernel<<<blocks, kThreads>>>(layer, x, w, bias, y);
}
