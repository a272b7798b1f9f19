// One update of all parameters, by PyTorch's formulas.
#pragma once

#include <cmath>

#include "kernels/op.h"

namespace fovea::kernels {

enum class UpdateKind : uint8_t { Sgd, Adam, AdamW, RmsProp };
constexpr int kUpdateKinds = 4;

struct UpdateRule {
  UpdateKind kind;
  float momentum = 0;      ///< How much of the gradients' mean carries over: Adam's first beta.
  float square_decay = 0;  ///< The same for their squares: Adam's second beta, RMSprop's alpha.
  float epsilon = 0;
  float weight_decay = 0;
  bool is_nesterov = false;  ///< For SGD: it looks one step ahead along the mean.
};

/// The learning rate and step counts are tensors, so that a step needs nothing from the host.
struct OptimizerStep {
  static constexpr const char* kName = "optimizer";

  struct Slot {
    Tensor gradient;
    Tensor parameter;
    Tensor mean;     ///< Absent for RMSprop.
    Tensor square;   ///< Absent for SGD.
    int number = 0;  ///< Its place in `steps`.
    /// Optional: it gets the new parameter in the form that the tensor cores read. That is its own
    /// type if it has 16 bits, and else tf32.
    Tensor rounded = {};
  };

  UpdateRule rule;
  Tensor learning_rate;
  Tensor steps;  ///< I64. Each is 1 at its parameter's first update.
  std::vector<Slot> slots;
  Tensor loss_scale = {};  ///< Optional: what the gradients must be divided by.
  Tensor unless = {};      ///< One I32; optional. If it is not 0, nothing is updated.

  Operands operands();
  Fusions fusions() const;
  OptimizerStep without_fusion() const;
  void reference() const;
  static OptimizerStep example(Example& draw);
};

/// 1 - decay^step, which undoes a moving mean's start from zero. Written so that floats keep its
/// digits when the decay is near 1.
FOVEA_HOST_DEVICE inline float bias_correction(float decay, int64_t step) {
  return -expm1f(static_cast<float>(step) * logf(decay));
}

}  // namespace fovea::kernels
