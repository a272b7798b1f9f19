#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/dispatch.h"
#include "kernels/reduce/reduce.h"
#include "kernels/unary/unary.h"
#include "tensor/error.h"

namespace fovea {
namespace {

OpDescription describe(const kernels::ConvProblem& p, Activation activation) {
  return {"conv2d",
          {{"window", numbers(p.rows.taps, p.columns.taps)},
           {"stride", numbers(p.rows.stride, p.columns.stride)},
           {"padding", numbers(p.rows.padding, p.columns.padding)},
           {"dilation", numbers(p.rows.dilation, p.columns.dilation)},
           {"groups", numbers(p.groups)},
           {"activation_slope", numbers(activation.slope)}},
          p.flops()};
}

/// In the order that record() gets them.
enum Input : uint8_t { X, Weight, Bias, Residual };

/// The gradient before a fused activation. The output has the sign of the activation's input.
Tensor through_activation(Activation activation, const Tensor& y, const Tensor& dy) {
  if (activation.is_identity()) return dy;
  Tensor dz = dy.is_shared() ? dy.empty_like() : dy;
  kernels::run(
      kernels::UnaryBackward{{kernels::UnaryKind::LeakyRelu, activation.slope}, y, dy, {dz}});
  return dz;
}

}  // namespace

Variable conv2d(const Variable& x, const Variable& weight, const Variable& bias,
                const ConvGeometry& geometry, Activation activation, const Variable& residual,
                const kernels::BatchNormStatistics& statistics) {
  // A negative slope loses the sign that the backward pass needs.
  const bool can_fuse = fusion_enabled() && (activation.slope >= 0 || NoGrad::is_active());
  if ((residual || !activation.is_identity()) && !can_fuse) {
    const Variable plain = conv2d(x, weight, bias, geometry);
    Variable y = activate(residual ? plain + residual : plain, activation);
    kernels::ConvForward{.y = y.value(), .statistics = statistics}.finish_unfused();
    return y;
  }
  auto problem = kernels::ConvProblem::from(x.shape(), weight.shape(), geometry);
  problem.has_fixed_weights = !needs_gradient(weight);
  if (bias && bias.shape() != Shape{problem.out_channels}) {
    fail("conv2d: the bias is {}, but there are {} filters", to_string(bias.shape()),
         problem.out_channels);
  }
  if (residual && residual.shape() != problem.y().shape()) {
    fail("conv2d: the residual is {}, but the result is {}", to_string(residual.shape()),
         to_string(problem.y().shape()));
  }
  const Tensor y = x.value().new_empty(problem.y().shape());
  kernels::run(kernels::ConvForward{problem, activation, x.value(), weight.value(), bias.value(), y,
                                    residual.value(), statistics});

  const auto input = saved_or_recomputed(needs_gradient(weight) ? x : Variable());
  const Saved filters(weight);
  const Saved output(activation.is_identity() ? Tensor() : y);
  auto backward = [=](const Tensor& dy, InputGradients& inputs) {
    const Tensor dz = through_activation(activation, output.get(), dy);
    if (inputs.wanted(Bias))
      kernels::reduce_to(kernels::ReduceKind::Sum, dz, inputs.destination(Bias));
    if (inputs.wanted(Weight)) {
      kernels::run(kernels::ConvWeightGradient{problem, input(), dz, inputs.destination(Weight)});
    }
    if (inputs.wanted(X)) {
      kernels::run(kernels::ConvDataGradient{problem, dz, filters.get(), inputs.destination(X)});
    }
    inputs.add(Residual, dz);
  };
  return record(describe(problem, activation), {x, weight, bias, residual}, y, backward);
}

}  // namespace fovea
