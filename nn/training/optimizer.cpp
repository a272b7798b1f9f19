#include "nn/optimizer.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/ops/counter/counter.h"
#include "kernels/runtime/precision.h"
#include "nn/training/clipping.h"
#include "tensor/error.h"
#include "tensor/memory/recording.h"
#include "tensor/memory/shadow.h"

namespace fovea {

using kernels::UpdateKind;

namespace {

Tensor zeros_like(const Tensor& tensor) {
  Recording::forbid("make the optimiser's state, which each replay would reset: run it once first");
  Tensor zeros = tensor.empty_like();
  kernels::fill(zeros, 0);
  return zeros;
}

void check_share(float share) {
  if (share < 0 || share >= 1) fail("momentum and decay must be from 0 to under 1, not {}", share);
}

}  // namespace

Optimizer::Optimizer(const std::vector<Variable>& parameters, kernels::UpdateRule rule,
                     double learning_rate) {
  if (parameters.empty()) fail("an optimiser needs at least one parameter");
  check_share(rule.momentum);
  check_share(rule.square_decay);
  for (const Variable& parameter : parameters) {
    for (const Variable::Binding& binding : parameter.bindings()) slots_.push_back({binding});
    if (parameter.bindings().empty()) slots_.push_back({std::make_shared<Variable>(parameter)});
  }
  follow_bindings();
  const Tensor& first = parameters.front().value();
  steps_ = Tensor::zeros({std::ssize(slots_)}, first.device(), DType::I64);
  groups_.push_back({rule, 1, first.new_empty({})});
  set_learning_rate(learning_rate);
}

/// Takes up whatever has been assigned to the layers' members since the last call.
void Optimizer::follow_bindings() {
  const auto is_current = [](const Slot& slot) { return slot.bound_id == slot.binding->id(); };
  if (std::ranges::all_of(slots_, is_current)) return;
  std::set<uint64_t> seen;
  parameters_.clear();
  for (const Slot& slot : slots_)
    parameters_.push_back(seen.insert(slot.binding->id()).second ? *slot.binding : Variable());
  check_memory_is_apart();
  for (Slot& slot : slots_) slot.bound_id = slot.binding->id();
}

/// Two leaves over one tensor would each update it, with a part of its gradient.
void Optimizer::check_memory_is_apart() const {
  std::set<const std::byte*> addresses;
  for (const Variable& parameter : parameters_) {
    if (!parameter.requires_grad() || addresses.insert(parameter.value().raw_data()).second)
      continue;
    fail(
        "two parameters of shape {} share their memory: assign one Variable to both to tie them, "
        "or clone() the tensor",
        to_string(parameter.shape()));
  }
}

void Optimizer::add_group(const Variables& parameters, const GroupOptions& options) {
  if (!std::isfinite(options.rate_factor) || options.rate_factor < 0)
    fail("a group's rate factor cannot be {}", options.rate_factor);
  check_share(options.momentum.value_or(0));
  follow_bindings();
  std::vector<size_t> members;
  for (const Variable& parameter : parameters) {
    const auto found = std::ranges::find(parameters_, parameter.id(), &Variable::id);
    if (found == parameters_.end())
      fail("a group has a parameter of shape {} that the optimiser was not given",
           to_string(parameter.shape()));
    members.push_back(found - parameters_.begin());
  }
  for (const size_t member : members) slots_[member].group = groups_.size();
  kernels::UpdateRule rule = groups_.front().rule;
  rule.weight_decay = options.weight_decay.value_or(rule.weight_decay);
  rule.momentum = options.momentum.value_or(rule.momentum);
  groups_.push_back({rule, options.rate_factor, groups_.front().learning_rate.empty_like()});
  set_learning_rate(learning_rate());
}

void Optimizer::clip_gradients_to(float max_norm) {
  const bool is_valid = max_norm > 0;
  if (!is_valid) fail("gradients cannot be clipped to a norm of {}", max_norm);
  max_norm_ = max_norm;
}

void Optimizer::set_learning_rate(double rate) {
  if (!std::isfinite(rate) || rate < 0) fail("the learning rate cannot be {}", rate);
  // By a kernel, because an upload would wait for the device.
  for (const Group& group : groups_) kernels::fill(group.learning_rate, rate * group.rate_factor);
}

void Optimizer::backward(const Variable& loss) {
  if (loss.value().size() != 1)
    fail("backward: a loss of shape {} is not a single value", to_string(loss.shape()));
  follow_bindings();
  ranks_.backward(parameters_, loss, scaler_.first_gradient(loss));
}

void Optimizer::step() {
  follow_bindings();
  ranks_.finish(parameters_);
  const LossScaler::Verdict scaling = scaler_.inspect(parameters_);
  if (max_norm_) clip_gradients(parameters_, *max_norm_, scaling.scale);
  count_step(scaling.overflow);
  for (size_t group = 0; group < groups_.size(); ++group) {
    // The update itself. Its formulas are in kernels/ops/optimizer/optimizer.cpp.
    update({groups_[group].rule, groups_[group].learning_rate, steps_,
            take_gradients(group, /*orthogonalised=*/false), scaling.scale, scaling.overflow});
    step_orthogonally(group, scaling);
  }
  scaler_.adjust();
}

/// Where a GPU's layers read rounded copies of the weights, the same launch brings them up to date.
void Optimizer::update(kernels::OptimizerStep call) {
  if (call.slots.empty()) return;
  const Device device = call.steps.device();
  const std::vector<int64_t> key = kernels::rounded_key(precision_on(device));
  for (kernels::OptimizerStep::Slot& slot : call.slots)
    slot.rounded = Shadow::if_current(slot.parameter, key);
  const bool is_refused = call.fusions() != kernels::NoFusion && !kernels::will_fuse(call, device);
  kernels::run(is_refused ? call.without_fusion() : std::move(call));
}

NamedTensors Optimizer::state() const {
  NamedTensors state = scaler_.state();
  state["steps"] = steps_;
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
  scaler_.load_state(stored("loss_scale", {}), stored("good_steps", {}));
  for (size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].mean = stored("mean." + std::to_string(i), slots_[i].binding->shape());
    slots_[i].square = stored("square." + std::to_string(i), slots_[i].binding->shape());
  }
}

/// One launch for each run of parameters with gradients, which is usually one in all.
void Optimizer::count_step(const Tensor& unless) {
  const auto has_gradient = [](const Variable& parameter) {
    return static_cast<bool>(parameter.grad());
  };
  const auto last = parameters_.end();
  for (auto first = std::ranges::find_if(parameters_, has_gradient); first != last;) {
    const auto end = std::find_if_not(first, last, has_gradient);
    kernels::run(kernels::Increment{steps_.rows(first - parameters_.begin(), end - first), unless});
    first = std::find_if(end, last, has_gradient);
  }
}

std::vector<kernels::OptimizerStep::Slot> Optimizer::take_gradients(size_t group,
                                                                    bool orthogonalised) {
  const UpdateKind kind = groups_[group].rule.kind;
  std::vector<kernels::OptimizerStep::Slot> updates;
  for (int number = 0; number < std::ssize(slots_); ++number) {
    Slot& slot = slots_[number];
    Variable& parameter = parameters_[number];
    if (!parameter.grad() || slot.group != group || slot.is_orthogonalised != orthogonalised)
      continue;
    // State is made at the first update, so frozen parameters cost no memory.
    if (!slot.mean && kind != UpdateKind::RmsProp) slot.mean = zeros_like(parameter.value());
    if (!slot.square && kind != UpdateKind::Sgd && !orthogonalised)
      slot.square = zeros_like(parameter.value());
    updates.push_back({parameter.grad(), parameter.value(), slot.mean, slot.square, number});
    parameter.clear_grad();
  }
  return updates;
}

Optimizer sgd(const std::vector<Variable>& parameters, const SgdOptions& options) {
  return {parameters,
          {.kind = UpdateKind::Sgd,
           .momentum = options.momentum,
           .weight_decay = options.weight_decay,
           .is_nesterov = options.nesterov},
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
