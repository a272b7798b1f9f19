// Group normalisation of an x of [samples, pixels, channels]: each sample's group of neighbouring
// channels gets a mean of 0 and a variance of 1. Layer normalisation is one pixel and one group.
#pragma once

#include "kernels/op.h"

namespace fovea::kernels {

struct GroupSizes {
  GroupSizes(const Tensor& x, const Tensor& statistics)
      : samples(x.dim(0)), pixels(x.dim(1)), channels(x.dim(2)), groups(statistics.dim(1)) {}

  FOVEA_HOST_DEVICE int64_t width() const { return channels / groups; }
  /// The values in one sample's group.
  FOVEA_HOST_DEVICE int64_t count() const { return pixels * width(); }

  int64_t samples;
  int64_t pixels;
  int64_t channels;
  int64_t groups;
};

/// y = (x - mean) / sqrt(variance + epsilon) * weight + bias
struct GroupNormForward {
  static constexpr const char* kName = "group_norm_forward";

  float epsilon;
  Tensor x;
  Tensor weight;  ///< One for each channel, as is the bias.
  Tensor bias;
  Tensor y;
  Tensor statistics;  ///< [samples, groups, 2]: the mean, and 1 / sqrt(variance + epsilon).

  Operands operands() { return {{&x, &weight, &bias}, {&y, &statistics}, {&x, &y}}; }
  void reference() const;
  static GroupNormForward example(Example& draw);
};

struct GroupNormBackward {
  static constexpr const char* kName = "group_norm_backward";

  Tensor x;
  Tensor weight;
  Tensor statistics;
  Tensor dy;
  Output dx;
  Tensor normalised;  ///< It is written for the weight's gradient: y before the weight and bias.

  Operands operands() {
    return {{&x, &weight, &statistics, &dy},
            {&dx.tensor, &normalised},
            {&x, &dy, &dx.tensor, &normalised}};
  }
  void reference() const;
  static GroupNormBackward example(Example& draw);
};

}  // namespace fovea::kernels
