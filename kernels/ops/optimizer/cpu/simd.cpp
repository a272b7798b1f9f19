// The whole update in one pass, so that each value crosses the memory bus once.
#include <utility>

#include "kernels/ops/optimizer/optimizer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/optimizer/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// All the rules are p = shrink * p - rate * numerator / denominator, with these constants.
struct Update {
  Update(const OptimizerStep& call, const OptimizerStep::Slot& slot)
      : rule(call.rule),
        rate(*call.learning_rate.data()),
        unscale(call.loss_scale ? 1 / *call.loss_scale.data() : 1),
        gradient(slot.gradient.data()),
        parameter(slot.parameter.data()),
        mean(slot.mean.data()),
        square(slot.square.data()) {
    if (rule.kind == UpdateKind::AdamW) shrink = 1 - rate * std::exchange(rule.weight_decay, 0);
    if (rule.kind == UpdateKind::Adam || rule.kind == UpdateKind::AdamW) {
      const int64_t step = call.steps.data<int64_t>()[slot.number];
      gradient_share = 1 - rule.momentum;
      rate /= bias_correction(rule.momentum, step);
      square_scale = 1 / bias_correction(rule.square_decay, step);
    }
  }

  template <class D>
  HWY_INLINE void operator()(D d, int64_t i) const {
    const auto p = hn::LoadU(d, parameter + i);
    const auto g = hn::MulAdd(p, hn::Set(d, rule.weight_decay),
                              hn::Mul(hn::LoadU(d, gradient + i), hn::Set(d, unscale)));
    auto direction = g;
    if (mean != nullptr) {
      direction = hn::MulAdd(hn::LoadU(d, mean + i), hn::Set(d, rule.momentum),
                             hn::Mul(g, hn::Set(d, gradient_share)));
      hn::StoreU(direction, d, mean + i);
      if (rule.is_nesterov) direction = hn::MulAdd(direction, hn::Set(d, rule.momentum), g);
    }
    if (square != nullptr) {
      const auto v = hn::MulAdd(hn::LoadU(d, square + i), hn::Set(d, rule.square_decay),
                                hn::Mul(hn::Mul(g, g), hn::Set(d, 1 - rule.square_decay)));
      hn::StoreU(v, d, square + i);
      const auto root = hn::Sqrt(hn::Mul(v, hn::Set(d, square_scale)));
      direction = hn::Div(direction, hn::Add(root, hn::Set(d, rule.epsilon)));
    }
    hn::StoreU(hn::NegMulAdd(direction, hn::Set(d, rate), hn::Mul(p, hn::Set(d, shrink))), d,
               parameter + i);
  }

  UpdateRule rule;
  float rate;
  float unscale;
  float shrink = 1;
  float gradient_share = 1;
  float square_scale = 1;
  const float* gradient;
  float* parameter;
  float* mean;
  float* square;
};

void step(const OptimizerStep& call, const Context& /*context*/) {
  if (call.unless && *call.unless.data<int32_t>() != 0) return;
  // One list of pieces for all parameters, so that the threads start and meet only once.
  constexpr int64_t kPiece = grain_for(1);
  std::vector<std::pair<const OptimizerStep::Slot*, int64_t>> pieces;
  for (const OptimizerStep::Slot& slot : call.slots) {
    for (int64_t first = 0; first < slot.parameter.size(); first += kPiece)
      pieces.emplace_back(&slot, first);
  }
  parallel_for(std::ssize(pieces), [&](int64_t piece) HWY_ATTR {
    const auto [slot, first] = pieces[piece];
    for_each_vector(first, std::min(first + kPiece, slot->parameter.size()), Update(call, *slot));
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(step);
const Row<OptimizerStep> row({.name = "simd", .launch = FOVEA_SIMD(step)});

}  // namespace
}  // namespace fovea::kernels
#endif
