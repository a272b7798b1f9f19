// He et al., "Deep Residual Learning for Image Recognition", with torchvision's names and its
// bottleneck, which strides on the 3x3 convolution.
#pragma once

#include "models/classifiers/head.h"

namespace fovea {

Sequential resnet18(const NetworkOptions& options = {});
Sequential resnet34(const NetworkOptions& options = {});
Sequential resnet50(const NetworkOptions& options = {});
Sequential resnet101(const NetworkOptions& options = {});
Sequential resnet152(const NetworkOptions& options = {});

}  // namespace fovea
