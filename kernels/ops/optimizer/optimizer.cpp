#include "kernels/ops/optimizer/optimizer.h"

#include <algorithm>

#include "kernels/example.h"

namespace fovea::kernels {
namespace {

void update(const OptimizerStep& call, const OptimizerStep::Slot& slot) {
  const UpdateRule& rule = call.rule;
  const double rate = *call.learning_rate.data<double>();
  const auto count = static_cast<double>(call.steps.data<int64_t>()[slot.number]);
  const double loss_scale = call.loss_scale ? *call.loss_scale.data<double>() : 1;
  const double momentum = rule.momentum;
  const double decay = rule.square_decay;
  auto* p = slot.parameter.data<double>();
  auto* m = slot.mean.data<double>();
  auto* v = slot.square.data<double>();
  for (int64_t i = 0; i < slot.parameter.size(); ++i) {
    double g = slot.gradient.data<double>()[i] / loss_scale;
    if (rule.kind == UpdateKind::AdamW) {
      p[i] *= 1 - rate * rule.weight_decay;
    } else {
      g += rule.weight_decay * p[i];
    }
    if (rule.kind == UpdateKind::Sgd) {
      m[i] = momentum * m[i] + g;
      p[i] -= rate * (rule.is_nesterov ? g + momentum * m[i] : m[i]);
      continue;
    }
    v[i] = decay * v[i] + (1 - decay) * g * g;
    if (rule.kind == UpdateKind::RmsProp) {
      p[i] -= rate * g / (std::sqrt(v[i]) + rule.epsilon);
      continue;
    }
    m[i] = momentum * m[i] + (1 - momentum) * g;
    p[i] -= rate * m[i] / (1 - std::pow(momentum, count)) /
            (std::sqrt(v[i] / (1 - std::pow(decay, count))) + rule.epsilon);
  }
}

}  // namespace

Operands OptimizerStep::operands() {
  Operands all{{&learning_rate, &steps, &loss_scale, &unless}, {}};
  for (Slot& slot : slots) {
    all.inputs.push_back(&slot.gradient);
    all.outputs.insert(all.outputs.end(), {&slot.parameter, &slot.mean, &slot.square});
    if (!slot.rounded) continue;
    all.outputs.push_back(&slot.rounded);
    all.any_type.push_back(&slot.rounded);
  }
  return all;
}

Fusions OptimizerStep::fusions() const {
  return std::ranges::any_of(slots, [](const Slot& slot) { return bool{slot.rounded}; })
             ? FusesRoundedCopy
             : NoFusion;
}

OptimizerStep OptimizerStep::without_fusion() const {
  OptimizerStep call = *this;
  for (Slot& slot : call.slots) slot.rounded = {};
  return call;
}

void OptimizerStep::reference() const {
  if (unless && *unless.data<int32_t>() != 0) return;
  for (const Slot& slot : slots) {
    update(*this, slot);
    if (slot.rounded) slot.rounded.reshape(slot.parameter.shape()).copy_from(slot.parameter);
  }
}

OptimizerStep OptimizerStep::example(Example& draw) {
  const auto kind = draw.in_turn<UpdateKind>(kUpdateKinds);
  // A large rate and epsilon: with real ones, an error in the update would hide in the parameter.
  OptimizerStep call{{kind, draw.pick({0.9F, 0.0F}), 0.999F, 0.1F, draw.pick({0.0F, 0.1F})},
                     Tensor::full({}, 0.7),
                     Tensor::from<int64_t>({1, 2, 50, 5000}, {4})};
  call.rule.is_nesterov = kind == UpdateKind::Sgd && draw.number() / kUpdateKinds % 2 == 1;
  for (int64_t slot = draw.integer(1, 4); slot > 0; --slot) {
    const Shape shape{draw.integer(0, 7) == 0 ? 20'011 : 4 + draw.size(300)};
    call.slots.push_back({draw.input(shape), draw.input(shape),
                          kind != UpdateKind::RmsProp ? draw.input(shape) : Tensor(),
                          kind != UpdateKind::Sgd ? draw.uniform_tensor(shape, 0, 0.01) : Tensor(),
                          static_cast<int>(draw.integer(0, 3))});
  }
  if (is_16_bit(draw.storage()))
    call.slots.back().rounded = Example::blank(call.slots.back().parameter.shape());
  if (draw.number() % 3 == 0) {
    call.loss_scale = Tensor::full({}, 4);
    call.unless = Tensor::from<int32_t>({draw.number() % 9 == 3 ? 1 : 0}, {});
  }
  return call;
}

}  // namespace fovea::kernels
