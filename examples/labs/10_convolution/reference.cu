// What the answers are compared with.
#include "lab.h"

static double window_sum(const Layer& layer, const float* image, const float* filter, int top,
                         int left) {
  double sum = 0;
  for (int row = top; row < top + layer.window; ++row) {
    for (int column = left; column < left + layer.window; ++column, filter += layer.channels) {
      if (row < 0 || row >= layer.height || column < 0 || column >= layer.width) continue;
      for (int c = 0; c < layer.channels; ++c)
        sum += image[(row * layer.width + column) * layer.channels + c] * filter[c];
    }
  }
  return sum;
}

void convolve(Layer layer, const float* x, const float* w, const float* bias, float* y) {
  for (int image = 0; image < layer.images; ++image) {
    for (int row = 0; row < layer.out_height(); ++row) {
      for (int column = 0; column < layer.out_width(); ++column) {
        const int top = row * layer.stride - layer.padding;
        const int left = column * layer.stride - layer.padding;
        for (int filter = 0; filter < layer.filters; ++filter) {
          const double sum =
              bias[filter] + window_sum(layer, x, w + filter * layer.patch_size(), top, left);
          *y++ = sum > 0 ? static_cast<float>(sum) : 0;
        }
      }
    }
    x += layer.height * layer.width * layer.channels;
  }
}
