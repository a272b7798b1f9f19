// Softmax over the last axis, and the cross-entropy built on it. Each subtracts the row's maximum
// first, so that no exponential overflows.
#pragma once

#include "kernels/op.h"

namespace fovea::kernels {

struct SoftmaxForward {
  static constexpr const char* kName = "softmax_forward";

  bool logarithm;
  Tensor x;
  Tensor y;

  Operands operands() { return {{&x}, {&y}, {&x, &y}}; }
  void reference() const;
  static SoftmaxForward example(Example& draw);
};

struct SoftmaxBackward {
  static constexpr const char* kName = "softmax_backward";

  bool logarithm;
  Tensor y;
  Tensor dy;
  Output dx;

  Operands operands() { return {{&y, &dy}, {&dx.tensor}, {&y, &dy, &dx.tensor}}; }
  void reference() const;
  static SoftmaxBackward example(Example& draw);
};

/// Each row's loss against a target that gives `smoothing` to all classes evenly and the rest to
/// the label. A kernel cannot throw, so a label that is no class gives a loss of NaN.
struct CrossEntropy {
  static constexpr const char* kName = "cross_entropy";

  float smoothing;
  Tensor logits;  ///< [rows, classes]
  Tensor labels;  ///< I32 [rows]
  Tensor losses;
  Tensor gradient;  ///< Of each row's loss, by its logits. It comes almost free with the loss.

  Operands operands() { return {{&logits, &labels}, {&losses, &gradient}, {&logits}}; }
  void reference() const;
  static CrossEntropy example(Example& draw);
};

}  // namespace fovea::kernels
