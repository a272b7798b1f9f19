// Selvaraju et al., "Grad-CAM": where in a picture a classifier found its evidence for a class.
#pragma once

#include "models/classifier.h"

namespace fovea {

/// The paths of the outermost modules that give maps for such an input. They are the top-level
/// parts, unless one of those holds both convolutions and the head.
std::vector<std::string> layers_with_maps(Module& network, const Shape& input);

/// The last of those that has a convolution, such as a ResNet's layer4.
const Module& last_convolutional_part(Module& network, const Shape& input);

/// For one image, as [1, height, width, channels]: the layer's maps, each weighted by the mean
/// gradient of the class's logit, added up and cut at zero. The result is [height, width] of that
/// layer, on the CPU.
Tensor grad_cam(Module& network, const Module& layer, const Tensor& image, int64_t label);

}  // namespace fovea
