#pragma once

#include "tensor/tensor.h"

namespace fovea::labs {

Tensor data_gradient(const Tensor& dy, const Tensor& w, const Shape& input, int64_t stride,
                     int64_t padding);

}  // namespace fovea::labs
