// The solution to lab 4.
#include "kernels/window.h"
#include "lab.h"

namespace fovea::labs {

// Each product of the forward pass sends dy * w back to the input that it read.
Tensor data_gradient(const Tensor& dy, const Tensor& w, const Shape& input, int64_t stride,
                     int64_t padding) {
  Tensor dx = Tensor::zeros(input);
  const kernels::Nhwc xs = kernels::image_sizes("dx", input);
  const kernels::Nhwc ys = kernels::image_sizes("dy", dy.shape());
  const kernels::Nhwc ws = kernels::image_sizes("w", w.shape());
  for (int64_t out = 0; out < dy.size(); ++out) {
    const auto [image, i, j, k] = ys.position(out);
    for (int64_t tap = 0; tap < w.dim(1) * w.dim(2); ++tap) {
      const int64_t r = tap / w.dim(2);
      const int64_t s = tap % w.dim(2);
      const int64_t row = i * stride + r - padding;
      const int64_t column = j * stride + s - padding;
      if (row < 0 || row >= input[1] || column < 0 || column >= input[2]) continue;
      for (int64_t c = 0; c < input[3]; ++c)
        dx.mutable_values()[xs.index(image, row, column, c)] +=
            dy.values()[out] * w.values()[ws.index(k, r, s, c)];
    }
  }
  return dx;
}

}  // namespace fovea::labs
