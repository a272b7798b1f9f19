// The solution to lab 10.
#include "lab.h"

constexpr int kTile = 16;

// Where an output pixel's window starts in x, which may be in the padding.
struct Corner {
  int image, top, left;
};

__device__ Corner corner_of(const Layer& layer, int pixel) {
  const int rows_before = pixel / layer.out_width();
  return {rows_before / layer.out_height(),
          rows_before % layer.out_height() * layer.stride - layer.padding,
          pixel % layer.out_width() * layer.stride - layer.padding};
}

// A value of the patch matrix, which is zero in the padding and past its own edges.
__device__ float patch_at(const Layer& layer, const float* x, Corner corner, int element) {
  if (corner.image >= layer.images || element >= layer.patch_size()) return 0;
  const int tap = element / layer.channels, channel = element % layer.channels;
  const int row = corner.top + tap / layer.window;
  const int column = corner.left + tap % layer.window;
  if (row < 0 || row >= layer.height || column < 0 || column >= layer.width) return 0;
  return x[((corner.image * layer.height + row) * layer.width + column) * layer.channels + channel];
}

__device__ float weight_at(const Layer& layer, const float* w, int filter, int element) {
  if (filter >= layer.filters || element >= layer.patch_size()) return 0;
  return w[filter * layer.patch_size() + element];
}

__global__ void convolve_kernel(Layer layer, const float* x, const float* w, const float* bias,
                                float* y) {
  __shared__ float patches[kTile][kTile];
  __shared__ float filters[kTile][kTile + 1];  // Lanes read it down a column.
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int pixel = blockIdx.x * kTile + ty;
  const int first_filter = blockIdx.y * kTile;
  const Corner corner = corner_of(layer, pixel);
  float sum = 0;
  for (int done = 0; done < layer.patch_size(); done += kTile) {
    patches[ty][tx] = patch_at(layer, x, corner, done + tx);
    filters[ty][tx] = weight_at(layer, w, first_filter + ty, done + tx);
    __syncthreads();  // The tiles are complete.
    for (int k = 0; k < kTile; ++k) sum += patches[ty][k] * filters[tx][k];
    __syncthreads();  // Nobody reads them any more.
  }
  const int filter = first_filter + tx;
  if (pixel < layer.out_pixels() && filter < layer.filters)
    y[pixel * layer.filters + filter] = fmaxf(sum + bias[filter], 0.0f);
}

void convolve(Layer layer, const float* x, const float* w, const float* bias, float* y) {
  const dim3 grid((layer.out_pixels() + kTile - 1) / kTile, (layer.filters + kTile - 1) / kTile);
  convolve_kernel<<<grid, dim3(kTile, kTile)>>>(layer, x, w, bias, y);
}
