#pragma once

#include "tensor/tensor.h"

namespace fovea::labs {

Tensor to_channels_last(const Tensor& nchw);

}  // namespace fovea::labs
