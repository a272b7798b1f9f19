#include "nn/optimizer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/copy/copy.h"
#include "kernels/counter/counter.h"
#include "kernels/dispatch.h"
#include "kernels/precision.h"
#include "tensor/error.h"
#include "tensor/recording.h"

namespace fovea {

using kernels::UpdateKind;

namespace {

Tensor zeros_like(const Tensor& tensor) {
  Recording::forbid("make the optimiser's state, which each replay would reset: run it once first");
  Tensor zeros = tensor.empty_like();
  kernels::fill(zeros, 0);
  return zeros;
}

}  // namespace

Optimizer::Optimizer(const std::vector<Variable>& parameters, kernels::UpdateRule rule,
                     double learning_rate)
    : rule_(rule) {
  if (parameters.empty()) fail("an optimiser needs at least one parameter");
  for (const float share : {rule.momentum, rule.square_decay}) {
    if (share < 0 || share >= 1) {
      fail("momentum and decay must be from 0 to under 1, not {}", share);
    }
  }
  for (const Variable& parameter : parameters) slots_.push_back({parameter});
  const Tensor& first = parameters.front().value();
  steps_ = Tensor::zeros({std::ssize(parameters)}, first.device(), DType::I64);
  learning_rate_ = first.new_empty({});
  set_learning_rate(learning_rate);
}

void Optimizer::set_learning_rate(double rate) {
  if (!std::isfinite(rate) || rate < 0) fail("the learning rate cannot be {}", rate);
  kernels::fill(learning_rate_, rate);  // By a kernel, because an upload would wait for the device.
}

void Optimizer::backward(const Variable& loss) {
  const Device device = loss.value().device();
  gradients_are_scaled_ = current_precision() == Precision::Fp16 && device != Device::Cpu;
  if (!gradients_are_scaled_) return loss.backward();
  if (!scaling_.scale) {
    constexpr double kFirstScale = 4096;
    scaling_ = {Tensor::full({}, kFirstScale, device), Tensor::zeros({}, device, DType::I32),
                Tensor::zeros({}, device, DType::I32)};
  }
  loss.backward(scaling_.scale.reshape(loss.shape()));
}

void Optimizer::step() {
  const kernels::AdjustLossScale scaling =
      std::exchange(gradients_are_scaled_, false) ? scaling_ : kernels::AdjustLossScale();
  if (scaling.scale) {
    kernels::FindOverflow search{{}, scaling.flag};
    for (const Slot& slot : slots_) {
      if (slot.parameter.grad()) search.gradients.push_back(slot.parameter.grad());
    }
    kernels::run(search);
  }
  count_step(scaling.flag);
  kernels::run(kernels::OptimizerStep{rule_, learning_rate_, steps_, take_gradients(),
                                      scaling.scale, scaling.flag});
  if (scaling.scale) kernels::run(scaling);
}

/// One launch for each run of parameters with gradients, which is usually one in all.
void Optimizer::count_step(const Tensor& unless) {
  const auto has_gradient = [](const Slot& slot) {
    return static_cast<bool>(slot.parameter.grad());
  };
  for (auto first = std::ranges::find_if(slots_, has_gradient); first != slots_.end();) {
    const auto end = std::find_if_not(first, slots_.end(), has_gradient);
    kernels::run(kernels::Increment{steps_.rows(first - slots_.begin(), end - first), unless});
    first = std::find_if(end, slots_.end(), has_gradient);
  }
}

std::vector<kernels::OptimizerStep::Slot> Optimizer::take_gradients() {
  std::vector<kernels::OptimizerStep::Slot> updates;
  for (int number = 0; number < std::ssize(slots_); ++number) {
    auto& [parameter, mean, square] = slots_[number];
    if (!parameter.grad()) continue;
    // State is made at the first update, so frozen parameters cost no memory.
    if (!mean && rule_.kind != UpdateKind::RmsProp) mean = zeros_like(parameter.value());
    if (!square && rule_.kind != UpdateKind::Sgd) square = zeros_like(parameter.value());
    updates.push_back({parameter.grad(), parameter.value(), mean, square, number});
    parameter.clear_grad();
  }
  return updates;
}

Optimizer sgd(const std::vector<Variable>& parameters, const SgdOptions& options) {
  return {
      parameters,
      {.kind = UpdateKind::Sgd, .momentum = options.momentum, .weight_decay = options.weight_decay},
      options.learning_rate};
}

Optimizer adam(const std::vector<Variable>& parameters, const AdamOptions& options) {
  return {parameters,
          {UpdateKind::Adam, options.beta1, options.beta2, options.epsilon, options.weight_decay},
          options.learning_rate};
}

Optimizer adamw(const std::vector<Variable>& parameters, const AdamWOptions& options) {
  return {parameters,
          {UpdateKind::AdamW, options.beta1, options.beta2, options.epsilon, options.weight_decay},
          options.learning_rate};
}

Optimizer rmsprop(const std::vector<Variable>& parameters, const RmsPropOptions& options) {
  return {parameters,
          {UpdateKind::RmsProp, 0, options.decay, options.epsilon, options.weight_decay},
          options.learning_rate};
}

}  // namespace fovea
