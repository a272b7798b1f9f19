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

/// Zagoruyko and Komodakis: the inside of each bottleneck is twice as wide.
Sequential wide_resnet50(const NetworkOptions& options = {});
Sequential wide_resnet101(const NetworkOptions& options = {});

/// Xie et al.: the 3x3 convolutions have 32 groups, which start with 4 and with 8 channels.
Sequential resnext50(const NetworkOptions& options = {});
Sequential resnext101(const NetworkOptions& options = {});

}  // namespace fovea
