#pragma once

#include "autograd/node.h"
#include "kernels/ops/reduce/reduce.h"

namespace fovea {

/// Hands over a gradient. An input that was stretched by broadcasting gets the sum over its copies.
inline void add_summed(InputGradients& inputs, size_t input, const Tensor& gradient,
                       double scale = 1) {
  if (!inputs.wanted(input)) return;
  if (scale == 1 && inputs.shape(input) == gradient.shape()) return inputs.add(input, gradient);
  kernels::reduce_to(kernels::ReduceKind::Sum, gradient, inputs.destination(input), scale);
}

}  // namespace fovea
