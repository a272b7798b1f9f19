// What the answers are compared with.
#include "autograd/ops.h"
#include "lab.h"

namespace fovea::labs {

Tensor data_gradient(const Tensor& dy, const Tensor& w, const Shape& input, int64_t stride,
                     int64_t padding) {
  const Variable x(Tensor::zeros(input), /*requires_grad=*/true);
  conv2d(x, w, {}, {stride, padding}).backward(dy);
  return x.grad();
}

}  // namespace fovea::labs
