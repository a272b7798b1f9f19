#include "nn/optimizer.h"

#include <algorithm>
#include <cmath>

#include "kernels/copy/copy.h"
#include "kernels/counter/counter.h"
#include "kernels/dispatch.h"
#include "tensor/error.h"

namespace fovea {

using kernels::UpdateKind;

namespace {

Tensor zeros_like(const Tensor& tensor) {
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
  learning_rate_.copy_from(Tensor::full({}, rate, Device::Cpu, learning_rate_.dtype()));
}

void Optimizer::step() {
  count_step();
  for (int64_t i = 0; i < std::ssize(slots_); ++i) {
    if (slots_[i].parameter.grad()) update(slots_[i], steps_.rows(i, 1));
  }
}

/// One launch for each run of parameters with gradients, which is usually one in all.
void Optimizer::count_step() {
  const auto has_gradient = [](const Slot& slot) {
    return static_cast<bool>(slot.parameter.grad());
  };
  for (auto first = std::ranges::find_if(slots_, has_gradient); first != slots_.end();) {
    const auto end = std::find_if_not(first, slots_.end(), has_gradient);
    kernels::run(kernels::Increment{steps_.rows(first - slots_.begin(), end - first)});
    first = std::find_if(end, slots_.end(), has_gradient);
  }
}

void Optimizer::update(Slot& slot, const Tensor& step) {
  const Tensor& value = slot.parameter.value();
  // State is made at the first update, so frozen parameters cost no memory.
  if (!slot.mean && rule_.kind != UpdateKind::RmsProp) slot.mean = zeros_like(value);
  if (!slot.square && rule_.kind != UpdateKind::Sgd) slot.square = zeros_like(value);
  kernels::run(kernels::OptimizerStep{rule_, learning_rate_, step, slot.parameter.grad(), value,
                                      slot.mean, slot.square});
  slot.parameter.clear_grad();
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
