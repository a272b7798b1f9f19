#include "nn/optimizer.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "kernels/copy/copy.h"
#include "kernels/counter/counter.h"
#include "kernels/dispatch.h"
#include "kernels/precision.h"
#include "nn/gradient_averager.h"
#include "tensor/error.h"
#include "tensor/recording.h"
#include "tensor/shadow.h"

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
  for (const Variable& parameter : parameters) {
    for (const Variable::Binding& binding : parameter.bindings()) slots_.push_back({binding});
    if (parameter.bindings().empty()) slots_.push_back({std::make_shared<Variable>(parameter)});
  }
  follow_bindings();
  const Tensor& first = parameters.front().value();
  steps_ = Tensor::zeros({std::ssize(slots_)}, first.device(), DType::I64);
  learning_rate_ = first.new_empty({});
  set_learning_rate(learning_rate);
}

/// Takes up whatever has been assigned to the layers' members since the last call.
void Optimizer::follow_bindings() {
  const auto is_current = [](const Slot& slot) { return slot.bound_id == slot.binding->id(); };
  if (std::ranges::all_of(slots_, is_current)) return;
  std::set<uint64_t> seen;
  for (Slot& slot : slots_) {
    slot.parameter = seen.insert(slot.binding->id()).second ? *slot.binding : Variable();
  }
  check_memory_is_apart();
  for (Slot& slot : slots_) slot.bound_id = slot.binding->id();
}

/// Two leaves over one tensor would each update it, with a part of its gradient.
void Optimizer::check_memory_is_apart() const {
  std::set<const std::byte*> addresses;
  for (const Slot& slot : slots_) {
    if (!slot.parameter.requires_grad() ||
        addresses.insert(slot.parameter.value().raw_data()).second)
      continue;
    fail(
        "two parameters of shape {} share their memory: assign one Variable to both to tie them, "
        "or clone() the tensor",
        to_string(slot.parameter.shape()));
  }
}

void Optimizer::set_learning_rate(double rate) {
  if (!std::isfinite(rate) || rate < 0) fail("the learning rate cannot be {}", rate);
  kernels::fill(learning_rate_, rate);  // By a kernel, because an upload would wait for the device.
}

void Optimizer::backward(const Variable& loss) {
  if (loss.value().size() != 1)
    fail("backward: a loss of shape {} is not a single value", to_string(loss.shape()));
  if (ranks::count() == 1) return loss.backward(first_gradient(loss));
  follow_bindings();
  averager().backward(loss, first_gradient(loss));
  gradients_are_averaged_ = true;
}

/// The loss's gradient by itself: 1, or the loss scale.
Tensor Optimizer::first_gradient(const Variable& loss) {
  const Device device = loss.value().device();
  gradients_are_scaled_ = precision_on(device) == Precision::Fp16;
  if (!gradients_are_scaled_) {
    Tensor one = loss.value().empty_like();
    kernels::fill(one, 1);
    return one;
  }
  if (!scaling_.scale) {
    constexpr double kFirstScale = 4096;
    scaling_ = {Tensor::full({}, kFirstScale, device), Tensor::zeros({}, device, DType::I32),
                Tensor::zeros({}, device, DType::I32)};
  }
  return scaling_.scale.reshape(loss.shape());
}

GradientAverager& Optimizer::averager() {
  std::vector<Variable> parameters(slots_.size());
  std::ranges::transform(slots_, parameters.begin(), &Slot::parameter);
  if (!averager_ || !averager_->serves(parameters))
    averager_ = std::make_shared<GradientAverager>(parameters);
  return *averager_;
}

void Optimizer::step() {
  follow_bindings();
  if (ranks::count() > 1 && !std::exchange(gradients_are_averaged_, false)) averager().average();
  const kernels::AdjustLossScale scaling =
      std::exchange(gradients_are_scaled_, false) ? scaling_ : kernels::AdjustLossScale();
  if (scaling.scale) find_overflow();
  count_step(scaling.flag);
  // The update itself. Its formulas are in kernels/optimizer/optimizer.cpp.
  update({rule_, learning_rate_, steps_, take_gradients(/*orthogonalised=*/false), scaling.scale,
          scaling.flag});
  step_orthogonally(scaling);
  if (scaling.scale) kernels::run(scaling);
}

/// Where a GPU's layers read rounded copies of the weights, the same launch brings them up to date.
void Optimizer::update(kernels::OptimizerStep call) {
  const Device device = call.steps.device();
  const std::vector<int64_t> key = kernels::rounded_key(precision_on(device));
  for (kernels::OptimizerStep::Slot& slot : call.slots)
    slot.rounded = Shadow::if_current(slot.parameter, key);
  const bool is_refused = call.asks_for_fusion() && !kernels::will_fuse(call, device);
  kernels::run(is_refused ? call.without_fusion() : std::move(call));
}

void Optimizer::find_overflow() {
  kernels::FindOverflow search{{}, scaling_.flag};
  for (const Slot& slot : slots_) {
    if (slot.parameter.grad()) search.gradients.push_back(slot.parameter.grad());
  }
  kernels::run(search);
}

NamedTensors Optimizer::state() const {
  NamedTensors state{
      {"steps", steps_}, {"loss_scale", scaling_.scale}, {"good_steps", scaling_.good_steps}};
  for (size_t i = 0; i < slots_.size(); ++i) {
    state["mean." + std::to_string(i)] = slots_[i].mean;
    state["square." + std::to_string(i)] = slots_[i].square;
  }
  std::erase_if(state, [](const auto& entry) { return !entry.second; });
  return state;
}

void Optimizer::load_state(const NamedTensors& state) {
  const Device device = steps_.device();
  const auto stored = [&](const std::string& name, const Shape& shape) {
    const auto found = state.find(name);
    if (found == state.end()) return Tensor();
    if (found->second.shape() != shape)
      fail("the optimiser's '{}' is {}, not {}", name, to_string(found->second.shape()),
           to_string(shape));
    return found->second.to(device).clone();
  };
  steps_.copy_from(stored("steps", steps_.shape()));
  scaling_ = {stored("loss_scale", {}), stored("good_steps", {}),
              Tensor::zeros({}, device, DType::I32)};
  for (size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].mean = stored("mean." + std::to_string(i), slots_[i].binding->shape());
    slots_[i].square = stored("square." + std::to_string(i), slots_[i].binding->shape());
  }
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

std::vector<kernels::OptimizerStep::Slot> Optimizer::take_gradients(bool orthogonalised) {
  std::vector<kernels::OptimizerStep::Slot> updates;
  for (int number = 0; number < std::ssize(slots_); ++number) {
    auto& [binding, bound_id, parameter, mean, square, is_orthogonalised] = slots_[number];
    if (!parameter.grad() || is_orthogonalised != orthogonalised) continue;
    // State is made at the first update, so frozen parameters cost no memory.
    if (!mean && rule_.kind != UpdateKind::RmsProp) mean = zeros_like(parameter.value());
    if (!square && rule_.kind != UpdateKind::Sgd && !orthogonalised)
      square = zeros_like(parameter.value());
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
