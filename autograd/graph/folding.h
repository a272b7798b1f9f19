// What inference can compute once from the weights alone. Each result is kept until one of the
// tensors that it came from is replaced or written to.
#pragma once

#include <optional>

#include "autograd/ops.h"

namespace fovea {

struct FoldSources {
  Variables all() const {
    return {conv_weight, conv_bias,         norm.weight,
            norm.bias,   norm.running_mean, norm.running_variance};
  }

  Variable conv_weight;
  Variable conv_bias;  ///< Optional.
  BatchNormTensors norm;
  float epsilon;
};

struct FoldedConv {
  Variable weight;
  Variable bias;
};

/// With its statistics fixed, batchnorm only scales and shifts each channel. The convolution before
/// it can do both for free, with scaled filters and another bias.
FoldedConv folded(const FoldSources& sources);

/// PReLU's slope as a number. Empty if it has several, or if it cannot be read back just now.
std::optional<float> fixed_slope(const Variable& slope);

}  // namespace fovea
