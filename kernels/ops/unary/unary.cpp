#include "kernels/ops/unary/unary.h"

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/dispatch.h"
#include "kernels/example.h"
#include "kernels/ops/unary/formulas.h"

namespace fovea::kernels {
namespace {

UnaryFunction draw_function(Example& draw) {
  const auto kind = draw.in_turn<UnaryKind>(kUnaryKinds);
  const auto curve = static_cast<Curve>(draw.number() / kUnaryKinds % kCurves);
  if (kind == UnaryKind::Curved) return {.kind = kind, .curve = curve};
  if (kind == UnaryKind::Clamp) return {kind, -0.5F, 1};
  if (kind == UnaryKind::Power) return {kind, draw.pick({2.0F, 3.0F, -1.0F, 1.5F, 0.0F})};
  return {kind, draw.pick({0.0F, 0.2F, -1.5F}), 0.75F};
}

Shape draw_unary_shape(Example& draw) {
  return {draw.last_axis(draw.number() % 5 == 4 ? 20'011 : 8 + draw.size(300))};
}

}  // namespace

Tensor unary(UnaryFunction function, const Tensor& x) {
  Tensor y = x.empty_like();
  run(UnaryForward{function, x, y});
  return y;
}

void UnaryForward::reference() const {
  std::ranges::transform(x.values<double>(), y.data<double>(),
                         [&](double value) { return unary_value(function, value); });
}

void UnaryBackward::reference() const {
  const OutputView<double> out(dx);
  const auto* value = saved.data<double>();
  const auto* upstream = dy.data<double>();
  for (int64_t i = 0; i < dy.size(); ++i) {
    out.store(i, upstream[i] * unary_derivative(function, value[i]));
  }
}

UnaryForward UnaryForward::example(Example& draw) {
  const UnaryFunction function = draw_function(draw);
  Tensor x = draw.normal_tensor(draw_unary_shape(draw), 0, 3);
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr std::array kEdges{0.0F, kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN()};
  std::ranges::copy(kEdges, x.mutable_values().begin());
  return {function, x, Example::blank(x.shape())};
}

UnaryBackward UnaryBackward::example(Example& draw) {
  const UnaryFunction function = draw_function(draw);
  const Shape shape = draw_unary_shape(draw);
  return {function, draw.normal_tensor(shape, 0, function.kind == UnaryKind::Curved ? 3 : 1),
          draw.input(shape), draw.output(shape)};
}

}  // namespace fovea::kernels
