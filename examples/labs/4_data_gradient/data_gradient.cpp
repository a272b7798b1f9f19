// Lab 4. The data gradient of a convolution, for one image and with plain loops.
// The forward pass is
//
//   y[0, i, j, k] = the sum over r, s and c of
//                   x[0, i * stride + r - padding, j * stride + s - padding, c] * w[k, r, s, c]
//
// where x is 0 outside the image. Given dy, shaped as y, find dx, whose shape is `input`.
#include "kernels/window.h"
#include "lab.h"

namespace fovea::labs {

Tensor data_gradient(const Tensor& dy, const Tensor& w, const Shape& input, int64_t stride,
                     int64_t padding) {
  Tensor dx = Tensor::zeros(input);
  const kernels::Nhwc xs = kernels::image_sizes("dx", input);
  const kernels::Nhwc ys = kernels::image_sizes("dy", dy.shape());
  const kernels::Nhwc ws = kernels::image_sizes("w", w.shape());
  for (int64_t out = 0; out < dy.size(); ++out) {
    const auto [image, i, j, k] = ys.position(out);
    // Your turn: this has only the term with r, s and c at 0,
    // and it overwrites where it should not.
    const int64_t row = i * stride - padding;
    const int64_t column = j * stride - padding;
    if (row < 0 || column < 0) continue;
    dx.mutable_values()[xs.index(image, row, column, 0)] =
        dy.values()[out] * w.values()[ws.index(k, 0, 0, 0)];
  }
  return dx;
}

}  // namespace fovea::labs
