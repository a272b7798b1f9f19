// Simonyan and Zisserman, "Very Deep Convolutional Networks for Large-Scale Image Recognition",
// with torchvision's names.
#pragma once

#include "models/head.h"

namespace fovea {

/// A transfer head takes the place of all three dense layers, and a linear head of the last.
Sequential vgg16(const NetworkOptions& options = {});
Sequential vgg19(const NetworkOptions& options = {});

/// The convolutions and pools alone.
Sequential vgg19_features();

}  // namespace fovea
