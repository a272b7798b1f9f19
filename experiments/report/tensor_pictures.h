// Filters, feature maps and heat maps as pictures.
#pragma once

#include "data/image.h"
#include "tensor/tensor.h"

namespace fovea {

/// A tile for each filter of [out, height, width, in], with 0 as middle grey and each filter's
/// largest weight at full contrast. Three inputs are shown as colours;
/// of any other number, the first.
Image draw_filters(const Tensor& weight);

/// A tile for each channel of [1, height, width, channels], from its least value as black to its
/// greatest as white.
Image draw_maps(const Tensor& maps);

/// Enlarges [height, width] values from 0 up over an RGB picture, from dark blue to yellow.
Image draw_heat(const Image& picture, const Tensor& heat);

}  // namespace fovea
