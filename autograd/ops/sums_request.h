// Batchnorm's backward pass starts by summing its result's gradient. If a convolution is the last
// op to add to that gradient, its kernel can take the sums as it writes, which saves a pass over
// the tensor. So batchnorm leaves a request on its node,
// and the convolution's backward may meet it.
#pragma once

#include <functional>

#include "kernels/ops/batchnorm/batchnorm.h"

namespace fovea {

struct SumsRequest {
  /// What to sum, with room for the sums.
  std::function<kernels::BatchNormSums()> describe;
  /// Set once the request has been met. The gradient is then the one before the activation.
  Tensor sums = {};
};

}  // namespace fovea
