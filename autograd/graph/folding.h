// What inference can compute once from the weights alone. Each result is kept until one of the
// tensors that it came from is replaced or written to.
#pragma once

#include <array>
#include <optional>

#include "autograd/ops.h"

namespace fovea {

struct FoldSources {
  /// The convolution's weight and optional bias, and the batchnorm's weight, bias, mean and
  /// variance.
  std::array<const Variable*, 6> tensors;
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
