#include "nn/training/loss_scaler.h"

#include <utility>

#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/runtime/precision.h"

namespace fovea {

Tensor LossScaler::first_gradient(const Variable& loss) {
  const Device device = loss.value().device();
  gradients_are_scaled_ = precision_on(device) == Precision::Fp16;
  if (!gradients_are_scaled_) {
    Tensor one = loss.value().empty_like();
    kernels::fill(one, 1);
    return one;
  }
  constexpr double kFirstScale = 4096;
  if (!state_.scale)
    load_state(Tensor::full({}, kFirstScale, device), Tensor::zeros({}, device, DType::I32));
  return state_.scale.reshape(loss.shape());
}

LossScaler::Verdict LossScaler::inspect(const Variables& parameters) const {
  if (!gradients_are_scaled_) return {};
  kernels::FindOverflow search{{}, state_.flag};
  for (const Variable& parameter : parameters) {
    if (parameter.grad()) search.gradients.push_back(parameter.grad());
  }
  kernels::run(search);
  return {state_.scale, state_.flag};
}

void LossScaler::adjust() {
  if (std::exchange(gradients_are_scaled_, false)) kernels::run(state_);
}

NamedTensors LossScaler::state() const {
  if (!state_.scale) return {};
  return {{"loss_scale", state_.scale}, {"good_steps", state_.good_steps}};
}

void LossScaler::load_state(const Tensor& scale, const Tensor& good_steps) {
  state_ = {scale, good_steps, scale ? Tensor::zeros({}, scale.device(), DType::I32) : Tensor()};
}

}  // namespace fovea
