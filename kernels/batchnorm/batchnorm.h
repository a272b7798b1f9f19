// Batch normalisation over every axis but the last, which makes x a [rows, channels] matrix.
#pragma once

#include "kernels/activation.h"

namespace fovea::kernels {

/// Each channel's mean and (biased) variance. The running values, if given, move towards the mean
/// and the unbiased variance, and the count of batches goes up by one.
struct BatchNormStatistics {
  static constexpr const char* kName = "batchnorm_statistics";

  float momentum;
  Tensor x;
  Tensor mean;
  Tensor variance;
  Tensor running_mean;
  Tensor running_variance;
  Tensor batches = {};  ///< One I64; optional.

  Operands operands() {
    return {{&x}, {&mean, &variance, &running_mean, &running_variance, &batches}};
  }
  void reference() const;
  static BatchNormStatistics example(Example& draw);
};

/// y = activation(z), where z = (x - mean) / sqrt(variance + epsilon) * weight + bias + residual.
struct BatchNormInputs {
  int64_t channels() const { return x.dim(-1); }
  int64_t rows() const { return x.size() / channels(); }

  float epsilon;
  Activation activation;
  Tensor x;
  Tensor mean;
  Tensor variance;
  Tensor weight;
  Tensor bias;
  Tensor residual;    ///< Optional.
  Tensor slope = {};  ///< PReLU's one slope, in place of the activation's; optional.
};

struct BatchNormForward {
  static constexpr const char* kName = "batchnorm_forward";

  BatchNormInputs in;
  Tensor y;

  Operands operands() {
    return {{&in.x, &in.mean, &in.variance, &in.weight, &in.bias, &in.residual, &in.slope}, {&y}};
  }
  void reference() const;
  static BatchNormForward example(Example& draw);
};

/// It works z's sign out again from x, which it must read anyway. After a residual that would take
/// a second tensor, so it takes `y` instead, and never `in.residual`. Every output is optional. One
/// of dx and dresidual may be dy itself.
struct BatchNormBackward {
  static constexpr const char* kName = "batchnorm_backward";

  BatchNormInputs in;
  bool statistics_depend_on_x;  ///< True in training; false with the running statistics.
  Tensor dy;
  Output dx;
  Output dweight;
  Output dbias;
  Output dresidual;
  Output dslope = {};
  Tensor y = {};  ///< Optional. Only for a slope that is fixed and not negative.

  Operands operands() {
    return {{&in.x, &in.mean, &in.variance, &in.weight, &in.bias, &in.slope, &dy, &y},
            {&dx.tensor, &dweight.tensor, &dbias.tensor, &dresidual.tensor, &dslope.tensor}};
  }
  void reference() const;
  static BatchNormBackward example(Example& draw);
};

}  // namespace fovea::kernels
