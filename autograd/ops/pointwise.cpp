#include <limits>

#include "autograd/ops/broadcasting.h"
#include "autograd/ops/op.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/ops/unary/unary.h"
#include "tensor/error.h"

namespace fovea {

using kernels::UnaryKind;

namespace {

Variable run_unary(std::string_view name, kernels::UnaryFunction function, const Variable& x) {
  const Tensor y = kernels::unary(function, x.value());
  const Saved saved(function.derivative_uses_output() ? y : x.value());
  return record(name, {x}, y, [=](const Tensor& dy, InputGradients& inputs) {
    kernels::run(kernels::UnaryBackward{function, saved.get(), dy, inputs.destination(0)});
  });
}

Variable run_prelu(const Variable& x, const Variable& slope) {
  using kernels::BinaryKind;
  auto backward = [input = Saved(x), slopes = Saved(slope)](const Tensor& dy,
                                                            InputGradients& inputs) {
    if (inputs.wanted(0)) {
      const Tensor derivative = kernels::binary(BinaryKind::PreluSlope, input.get(), slopes.get());
      kernels::run(kernels::Binary{BinaryKind::Multiply, dy, derivative, inputs.destination(0)});
    }
    if (inputs.wanted(1)) {
      constexpr float kLowest = -std::numeric_limits<float>::infinity();
      const Tensor negative_part = kernels::unary({UnaryKind::Clamp, kLowest, 0}, input.get());
      add_summed(inputs, 1, kernels::binary(BinaryKind::Multiply, dy, negative_part));
    }
  };
  return record("prelu", {x, slope}, kernels::binary(BinaryKind::Prelu, x.value(), slope.value()),
                backward);
}

Variable pointwise(const Variable& x, kernels::UnaryFunction function) {
  return call_op(op::Pointwise{function}, {x});
}

}  // namespace

std::string_view op::Pointwise::name() const {
  constexpr std::string_view kNames[] = {"affine",  "leaky_relu", "clamp",    "pow",
                                         "abs",     "sqrt",       "exp",      "log",
                                         "sigmoid", "tanh",       "softplus", "curve"};
  static_assert(std::size(kNames) == kernels::kUnaryKinds);
  return kNames[static_cast<size_t>(function.kind)];
}

Attributes op::Pointwise::attributes() {
  auto& [kind, alpha, beta, curve] = function;
  if (kind == UnaryKind::Affine) return {{"scale", &alpha}, {"shift", &beta}};
  if (kind == UnaryKind::Clamp) return {{"low", &alpha}, {"high", &beta}};
  if (kind == UnaryKind::Power) return {{"exponent", &alpha}};
  return {};
}

Shape op::Pointwise::shape(const Variables& in) const {
  if (function.kind == UnaryKind::Clamp && function.alpha > function.beta)
    fail("clamp: the lower bound {} is above the upper bound {}", function.alpha, function.beta);
  return in[0].shape();
}

Variable op::Pointwise::run(const Variables& in) const {
  if (function.kind != UnaryKind::Affine) return run_unary(name(), function, in[0]);
  // Its derivative is a constant, so it saves nothing.
  return record(name(), in, kernels::unary(function, in[0].value()),
                [scale = function.alpha](const Tensor& dy, InputGradients& inputs) {
                  kernels::broadcast(dy, inputs.destination(0), scale);
                });
}

Variable affine(const Variable& x, float scale, float shift) {
  return pointwise(x, {UnaryKind::Affine, scale, shift});
}
Variable pow(const Variable& x, float exponent) {
  return pointwise(x, {UnaryKind::Power, exponent});
}
Variable clamp(const Variable& x, float low, float high) {
  return pointwise(x, {UnaryKind::Clamp, low, high});
}
Variable abs(const Variable& x) { return pointwise(x, {UnaryKind::Abs}); }
Variable sqrt(const Variable& x) { return pointwise(x, {UnaryKind::Sqrt}); }
Variable exp(const Variable& x) { return pointwise(x, {UnaryKind::Exp}); }
Variable log(const Variable& x) { return pointwise(x, {UnaryKind::Log}); }
Variable sigmoid(const Variable& x) { return pointwise(x, {UnaryKind::Sigmoid}); }
Variable tanh(const Variable& x) { return pointwise(x, {UnaryKind::Tanh}); }
Variable softplus(const Variable& x) { return pointwise(x, {UnaryKind::Softplus}); }

void check_slope(Activation activation, const Variable& slope, const Shape& result) {
  if (activation.is_learnt() != static_cast<bool>(slope))
    fail("PReLU needs a slope to learn, and no other activation takes one: use prelu(x, slope)");
  if (!slope) return;
  const int64_t channels = result[resolve_axis(result, -1)];
  if (slope.shape() != Shape{1} && slope.shape() != Shape{channels}) {
    fail("prelu: the slope is {}, but the input {} needs [1] or [{}]", to_string(slope.shape()),
         to_string(result), channels);
  }
}

std::string_view op::Activate::name() const { return activation.name(); }

Shape op::Activate::shape(const Variables& in) const {
  check_slope(activation, in[Slope], in[X].shape());
  return in[X].shape();
}

Variable op::Activate::run(const Variables& in) const {
  if (activation.is_learnt()) return run_prelu(in[X], in[Slope]);
  return run_unary(name(), kernels::UnaryFunction::of(activation), in[X]);
}

Variable activate(const Variable& x, Activation activation, const Variable& slope) {
  if (activation.is_identity()) return x;
  if (!activation.is_learnt() && !activation.is_curved())
    activation = Activation::leaky_relu(activation.slope);
  return call_op(op::Activate{activation}, {x, slope});
}

Variable relu(const Variable& x) { return activate(x, Activation::relu()); }
Variable leaky_relu(const Variable& x, float slope) {
  return activate(x, Activation::leaky_relu(slope));
}
Variable prelu(const Variable& x, const Variable& slope) {
  return activate(x, Activation::prelu(), slope);
}

Variable unfused_epilogue(const Variable& y, const Variable& residual, Activation activation,
                          const Variable& slope) {
  return activate(residual ? y + residual : y, activation, slope);
}

}  // namespace fovea
