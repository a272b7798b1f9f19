// Lab 4. The data gradient of a convolution, for one image and with plain loops. The forward pass
// is
//
//   y[0, i, j, k] = the sum over r, s and c of
//                   x[0, i * stride + r - padding, j * stride + s - padding, c] * w[k, r, s, c]
//
// where x is 0 outside the image. Given dy, shaped as y, find dx, whose shape is `input`.
#include "examples/labs/labs.h"
#include "kernels/window.h"

namespace fovea::labs {

Tensor data_gradient(const Tensor& dy, const Tensor& w, const Shape& input, int64_t stride,
                     int64_t padding) {
  Tensor dx = Tensor::zeros(input);
  // Your turn. kernels::image_sizes("w", w.shape()).index(k, r, s, c) finds a weight in w.values(),
  // and likewise for dy and dx.
  return dx;
}

}  // namespace fovea::labs
