// Simonyan and Zisserman, "Very Deep Convolutional Networks for Large-Scale Image Recognition",
// with torchvision's names.
#pragma once

#include "models/classifiers/head.h"

namespace fovea {

/// A transfer head takes the place of all three dense layers, and a linear head of the last.
Sequential vgg16(const NetworkOptions& options = {});
Sequential vgg19(const NetworkOptions& options = {});

/// The features of "vgg16" or "vgg19" as far as a layer such as "conv2_2",
/// or the last if that is empty.
Sequential vgg_up_to(std::string_view network, const std::string& layer);

}  // namespace fovea
