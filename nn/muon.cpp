// The part of the optimiser that only Muon uses.
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "nn/optimizer.h"
#include "nn/orthogonalise.h"

namespace fovea {

using kernels::UpdateKind;

/// Two steps of SGD, which know about loss scaling: one only moves the mean, and one follows it.
void Optimizer::step_orthogonally(const kernels::AdjustLossScale& scaling) {
  std::vector<kernels::OptimizerStep::Slot> updates = take_gradients(/*orthogonalised=*/true);
  if (updates.empty()) return;
  const Tensor no_rate = learning_rate_.empty_like();
  kernels::fill(no_rate, 0);
  update(
      {{UpdateKind::Sgd, rule_.momentum}, no_rate, steps_, updates, scaling.scale, scaling.flag});
  for (kernels::OptimizerStep::Slot& slot : updates) {
    slot.gradient = muon_direction(slot.mean);
    slot.mean = slot.gradient.clone();
  }
  update({{.kind = UpdateKind::Sgd, .weight_decay = rule_.weight_decay},
          learning_rate_,
          steps_,
          updates,
          {},
          scaling.flag});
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
