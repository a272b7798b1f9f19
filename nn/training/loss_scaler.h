// Mixed precision in fp16 needs loss scaling. Small gradients would round to zero, so the loss is
// multiplied by a large number before the backward pass, and the update divides by it again. If a
// gradient overflows, the update is skipped and the scale is lowered.
#pragma once

#include "autograd/variable.h"
#include "kernels/ops/loss_scale/loss_scale.h"
#include "tensor/safetensors.h"

namespace fovea {

class LossScaler {
 public:
  /// What an update needs to know. Both are empty if the gradients were not scaled.
  struct Verdict {
    Tensor scale;
    Tensor overflow;  ///< One I32, which is not 0 if the update must be skipped.
  };

  /// The gradient to start the backward pass with: the scale in fp16, and otherwise 1.
  Tensor first_gradient(const Variable& loss);
  /// Call it before the update.
  Verdict inspect(const Variables& parameters) const;
  /// Call it after the update. It lowers the scale after an overflow, and raises it after many
  /// steps without one.
  void adjust();

  double scale() const { return state_.scale ? state_.scale.item() : 1; }
  NamedTensors state() const;
  void load_state(const Tensor& scale, const Tensor& good_steps);

 private:
  kernels::AdjustLossScale state_;
  bool gradients_are_scaled_ = false;
};

}  // namespace fovea
