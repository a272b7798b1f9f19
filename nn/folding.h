// With its statistics fixed, batchnorm only scales and shifts each channel. The convolution before
// it can do both for free, with scaled filters and another bias.
#pragma once

#include <vector>

#include "autograd/ops.h"

namespace fovea {

class FoldedConv {
 public:
  /// Folds again only if one of the tensors has been replaced or written to since the last call.
  void refresh(const Variable& conv_weight, const Variable& conv_bias, const BatchNormTensors& norm,
               float epsilon, const Variable& prelu_slope);

  Variable weight;
  Variable bias;
  Activation prelu;  ///< With its slope fixed, PReLU is a LeakyReLU.

 private:
  struct Source {
    Tensor tensor;
    int64_t version;

    bool operator==(const Source& other) const {
      return tensor.raw_data() == other.tensor.raw_data() && version == other.version;
    }
  };

  std::vector<Source> sources_;
};

}  // namespace fovea
