#include "kernels/ops/loss_scale/loss_scale.h"

#include <algorithm>
#include <cmath>

#include "kernels/example.h"

namespace fovea::kernels {
namespace {

template <class T>
void find_overflow(const FindOverflow& call) {
  for (const Tensor& gradient : call.gradients) {
    if (!std::ranges::all_of(gradient.values<T>(), [](T value) { return std::isfinite(value); })) {
      *call.flag.data<int32_t>() = 1;
    }
  }
}

template <class T>
void adjust(const AdjustLossScale& call) {
  AdjustLossScale::adjust(*call.scale.data<T>(), *call.good_steps.data<int32_t>(),
                          *call.flag.data<int32_t>());
}

// The CPU has no fp16 to scale for, so these need no speed.
const Row<FindOverflow> find_row({.name = "plain",
                                  .launch = [](const FindOverflow& call, const Context&) {
                                    find_overflow<float>(call);
                                  }});
const Row<AdjustLossScale> adjust_row({.name = "plain",
                                       .launch = [](const AdjustLossScale& call, const Context&) {
                                         adjust<float>(call);
                                       }});

Tensor one_integer(int32_t value) { return Tensor::from<int32_t>({value}, {}); }

}  // namespace

Operands FindOverflow::operands() {
  Operands all{{}, {&flag}};
  for (Tensor& gradient : gradients) all.inputs.push_back(&gradient);
  return all;
}

void FindOverflow::reference() const { find_overflow<double>(*this); }
void AdjustLossScale::reference() const { kernels::adjust<double>(*this); }

FindOverflow FindOverflow::example(Example& draw) {
  FindOverflow call{
      {draw.input({draw.size(300)}), draw.input({9000}), draw.input({draw.size(300)})},
      one_integer(0)};
  Tensor& victim = call.gradients[draw.number() % 3];
  if (draw.number() % 4 != 0)
    victim.mutable_values()[draw.integer(0, victim.size() - 1)] = draw.pick({NAN, -INFINITY});
  return call;
}

AdjustLossScale AdjustLossScale::example(Example& draw) {
  return {Tensor::full({}, draw.pick({8.0F, kLargest})),
          one_integer(draw.number() % 3 == 0 ? 5 : kStepsBeforeGrowth - 1),
          one_integer(draw.number() % 2)};
}

}  // namespace fovea::kernels
