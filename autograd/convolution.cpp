#include "autograd/graph.h"
#include "autograd/ops.h"
#include "autograd/sums_request.h"
#include "kernels/dispatch.h"
#include "kernels/reduce/reduce.h"
#include "kernels/unary/unary.h"
#include "tensor/error.h"
#include "tensor/side_by_side.h"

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

bool may_fuse(const Tensor& tensor) { return fusion_enabled() && tensor.device() != Device::Cpu; }

/// Either gradient is optional. The bias's is summed apart, unless the variant takes it on.
void run_weight_gradient(kernels::ConvWeightGradient call) {
  const bool is_fused =
      call.dw.tensor && may_fuse(call.dy) && kernels::will_fuse(call, call.dy.device());
  if (call.dbias.tensor && !is_fused)
    kernels::reduce_to(kernels::ReduceKind::Sum, call.dy, std::exchange(call.dbias, {}));
  if (call.dw.tensor) kernels::run(call);
}

/// `request` may be null. It is met if the variants of both ops can.
void run_data_gradient(kernels::ConvDataGradient call, SumsRequest* request) {
  // A batchnorm that is still in F32 would lose digits if its input were cast for the epilogue.
  if (request != nullptr && may_fuse(call.dy) && call.dx.tensor.dtype() == call.dy.dtype()) {
    call.norm = request->describe();
    const kernels::BatchNormBackward next{
        .in = call.norm.in, .dy = call.dx.tensor, .sums = call.norm.sums};
    const Device device = call.dy.device();
    if (!kernels::will_fuse(call, device) || !kernels::will_fuse(next, device)) call.norm = {};
    request->sums = call.norm.sums;
  }
  kernels::run(call);
}

/// `x` gives the input, which may have to be computed again, and then goes before dx is made.
void run_gradients(const kernels::ConvProblem& problem, const std::function<Tensor()>& x,
                   const Tensor& w, const Tensor& dz, InputGradients& inputs,
                   SumsRequest* request) {
  const kernels::Output dw = inputs.destination(Weight);
  const kernels::Output dbias = inputs.destination(Bias);
  const auto to_weights = [&] { run_weight_gradient({problem, x(), dz, dw, dbias}); };
  const auto to_input = [&] {
    run_data_gradient({problem, dz, w, inputs.destination(X)},
                      inputs.is_last_user(X) ? request : nullptr);
  };
  // A gradient that is added to may be the input's too.
  if (inputs.wanted(X) && !dw.accumulate) return side_by_side(dz.device(), to_weights, to_input);
  to_weights();
  if (inputs.wanted(X)) to_input();
}

}  // namespace

Variable conv2d(const Variable& x, const Variable& weight, const Variable& bias,
                const ConvGeometry& geometry, Activation activation, const Variable& residual,
                const kernels::BatchNormStatistics& statistics) {
  // A negative slope loses the sign that the backward pass needs.
  const bool can_fuse = fusion_enabled() && (activation.slope >= 0 || NoGrad::is_active());
  if ((residual || !activation.is_identity()) && !can_fuse) {
    const Variable plain = conv2d(x, weight, bias, geometry);
    Variable y =
        activate(residual ? cast(plain + residual, plain.value().dtype()) : plain, activation);
    kernels::ConvForward{.y = y.value(), .statistics = statistics}.finish_unfused();
    return y;
  }
  auto problem = kernels::ConvProblem::from(x.shape(), weight.shape(), geometry);
  problem.precision = precision_on(x.value().device());
  problem.has_fixed_weights = !needs_gradient(weight);
  if (bias && bias.shape() != Shape{problem.out_channels}) {
    fail("conv2d: the bias is {}, but there are {} filters", to_string(bias.shape()),
         problem.out_channels);
  }
  if (residual && residual.shape() != problem.y().shape()) {
    fail("conv2d: the residual is {}, but the result is {}", to_string(residual.shape()),
         to_string(problem.y().shape()));
  }
  // Here is where a network's activations take their storage type. Later ops keep it.
  const bool is_float = at_least_32_bits(x.value().dtype()) == DType::F32;
  const Tensor stored = is_float ? x.value().to(problem.storage()) : x.value();
  const Tensor y = stored.new_empty(problem.y().shape());
  kernels::run(kernels::ConvForward{problem, activation, stored, weight.value(), bias.value(), y,
                                    residual.value(), statistics});

  const Variable to_save = stored.dtype() == x.value().dtype() ? x : Variable(stored);
  const auto input = saved_or_recomputed(needs_gradient(weight) ? to_save : Variable());
  const Saved filters(weight);
  const Saved output(activation.is_identity() ? Tensor() : y);
  const auto request = x.requires_grad() ? x.node()->sums_request : std::weak_ptr<SumsRequest>();
  auto backward = [=](const Tensor& dy, InputGradients& inputs) {
    const Tensor dz = through_activation(activation, output.get(), dy);
    run_gradients(problem, input, inputs.wanted(X) ? filters.get() : Tensor(), dz, inputs,
                  request.lock().get());
    inputs.add(Residual, dz);
  };
  return record(describe(problem, activation), {x, weight, bias, residual}, y, backward);
}

}  // namespace fovea
