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
    return {{&x}, {&mean, &variance, &running_mean, &running_variance, &batches}, {&x}};
  }
  void reference() const;
  static BatchNormStatistics example(Example& draw);
};

/// y = activation(z), where z = (x - mean) / sqrt(variance + epsilon) * weight + bias + residual.
struct BatchNormInputs {
  /// With a rectifier or no activation, and no residual.
  static BatchNormInputs example(const Shape& shape, Example& draw);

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
  Tensor slope = {};  ///< The one learnt slope, if the activation is PReLU.
};

struct BatchNormForward {
  static constexpr const char* kName = "batchnorm_forward";

  BatchNormInputs in;
  Tensor y;

  Operands operands() {
    return {{&in.x, &in.mean, &in.variance, &in.weight, &in.bias, &in.residual, &in.slope},
            {&y},
            {&in.x, &in.residual, &y}};
  }
  void reference() const;
  static BatchNormForward example(Example& draw);
};

/// Runs BatchNormForward into a new tensor.
Tensor normalised(const BatchNormInputs& in);

/// The first half of the backward pass. The op that writes dy may do it on the way, and so save a
/// pass over the tensor: it writes dz, the gradient before the activation, in place of dy. It does
/// so only for a rectifier.
struct BatchNormSums {
  /// Turns dy into dz in place, and writes the sums.
  void reference(const Tensor& gradient) const;
  static BatchNormSums example(const Shape& shape, Example& draw);

  BatchNormInputs in = {};
  Tensor y = {};     ///< As in BatchNormBackward.
  Tensor sums = {};  ///< [channels, 4]: the gradients of the bias, the weight and the slope, and 0.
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
  Tensor y = {};     ///< Optional. Only for a slope that is fixed and not negative.
  Tensor sums = {};  ///< Optional: those of BatchNormSums. dy is then dz already.

  Operands operands() {
    return {{&in.x, &in.mean, &in.variance, &in.weight, &in.bias, &in.slope, &dy, &y, &sums},
            {&dx.tensor, &dweight.tensor, &dbias.tensor, &dresidual.tensor, &dslope.tensor},
            {&in.x, &dy, &y, &dx.tensor, &dresidual.tensor}};
  }
  Fusions fusions() const { return sums ? FusesSums : NoFusion; }
  BatchNormBackward without_fusion() const {
    return {in, statistics_depend_on_x, dy, dx, dweight, dbias, dresidual, dslope, y};
  }
  void reference() const;
  static BatchNormBackward example(Example& draw);
};

}  // namespace fovea::kernels
