// The part of the optimiser that only Muon uses.
#include <cmath>

#include "autograd/ops.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "nn/optimizer.h"
#include "nn/training/orthogonalise.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// The gradients' mean, or by Nesterov's rule that mean one step further on.
Tensor trend_of(const kernels::OptimizerStep::Slot& slot, const kernels::UpdateRule& rule,
                const Tensor& loss_scale) {
  if (!rule.is_nesterov) return slot.mean;
  const Variable gradient = loss_scale ? Variable(slot.gradient) / loss_scale : slot.gradient;
  return (gradient + rule.momentum * Variable(slot.mean)).value();
}

/// Where the filters' norm is free, a step is sized by sqrt(outputs / inputs), so that every
/// layer's results change alike, times a constant that lets Muon share Adam's rate.
float free_step_size(const Tensor& filters) {
  const int64_t inputs = filters.size() / filters.dim(0);
  return 15 * std::sqrt(static_cast<float>(filters.dim(0)) / static_cast<float>(inputs));
}

void reset_norm(const Tensor& filters) {
  const Variable mean_square = sum(square(filters)) / static_cast<float>(filters.dim(0));
  kernels::broadcast((Variable(filters) / (sqrt(mean_square) + 1e-20F)).value(), {filters});
}

}  // namespace

/// Two steps of SGD, which know about loss scaling: one only moves the mean, and one follows it.
void Optimizer::step_orthogonally(size_t group, const LossScaler::Verdict& scaling) {
  const auto& [rule, rate_factor, rate] = groups_[group];
  std::vector<kernels::OptimizerStep::Slot> updates =
      take_gradients(group, /*orthogonalised=*/true);
  if (updates.empty()) return;
  const Tensor no_rate = rate.empty_like();
  kernels::fill(no_rate, 0);
  update({{kernels::UpdateKind::Sgd, rule.momentum},
          no_rate,
          steps_,
          updates,
          scaling.scale,
          scaling.overflow});
  for (kernels::OptimizerStep::Slot& slot : updates) {
    if (muon_.holds_norm) reset_norm(slot.parameter);
    slot.gradient = orthogonalised(trend_of(slot, rule, scaling.scale), muon_.rounds,
                                   muon_.holds_norm ? 1 : free_step_size(slot.parameter));
    slot.mean = slot.gradient.clone();
  }
  update({{.kind = kernels::UpdateKind::Sgd, .weight_decay = rule.weight_decay},
          rate,
          steps_,
          updates,
          {},
          scaling.overflow});
}

void Optimizer::orthogonalise_filters(const MuonOptions& options) {
  if (options.rounds < 1) fail("Muon needs at least one round, not {}", options.rounds);
  muon_ = options;
  for (Slot& slot : slots_) slot.is_orthogonalised = slot.binding->shape().size() == 4;
}

Optimizer muon(const std::vector<Variable>& parameters, const AdamOptions& options) {
  Optimizer optimizer = adamw(parameters, {options.learning_rate, options.beta1, options.beta2,
                                           options.epsilon, options.weight_decay});
  optimizer.orthogonalise_filters();
  return optimizer;
}

}  // namespace fovea
