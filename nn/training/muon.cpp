// The part of the optimiser that only Muon uses.
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "nn/optimizer.h"
#include "nn/training/orthogonalise.h"

namespace fovea {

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
    slot.gradient = muon_direction(slot.mean);
    slot.mean = slot.gradient.clone();
  }
  update({{.kind = kernels::UpdateKind::Sgd, .weight_decay = rule.weight_decay},
          rate,
          steps_,
          updates,
          {},
          scaling.overflow});
}

void Optimizer::orthogonalise_filters() {
  for (Slot& slot : slots_) slot.is_orthogonalised = slot.binding->shape().size() == 4;
}

Optimizer muon(const std::vector<Variable>& parameters, const AdamOptions& options) {
  Optimizer optimizer = adamw(parameters, {options.learning_rate, options.beta1, options.beta2,
                                           options.epsilon, options.weight_decay});
  optimizer.orthogonalise_filters();
  return optimizer;
}

}  // namespace fovea
