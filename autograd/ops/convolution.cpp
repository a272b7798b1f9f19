#include <algorithm>

#include "autograd/ops/op.h"
#include "autograd/ops/sums_request.h"
#include "kernels/dispatch.h"
#include "kernels/ops/reduce/reduce.h"
#include "kernels/ops/unary/unary.h"
#include "tensor/error.h"
#include "tensor/memory/side_by_side.h"

namespace fovea {
namespace {

using ConvInput = op::Conv2d::Input;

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
  const kernels::Output dw = inputs.destination(ConvInput::Weight);
  const kernels::Output dbias = inputs.destination(ConvInput::Bias);
  const auto to_weights = [&] { run_weight_gradient({problem, x(), dz, dw, dbias}); };
  const auto to_input = [&] {
    run_data_gradient({problem, dz, w, inputs.destination(ConvInput::X)},
                      inputs.is_last_user(ConvInput::X) ? request : nullptr);
  };
  // A gradient that is added to may be the input's too.
  if (inputs.wanted(ConvInput::X) && !dw.accumulate)
    return side_by_side(dz.device(), to_weights, to_input);
  to_weights();
  if (inputs.wanted(ConvInput::X)) to_input();
}

}  // namespace

Attributes op::Conv2d::attributes() {
  return {{"stride", &geometry.stride},
          {"padding", &geometry.padding},
          {"dilation", &geometry.dilation},
          {"groups", &geometry.groups},
          {"activation", &activation}};
}

Shape op::Conv2d::shape(const Variables& in) const {
  const Shape& filters = in[Weight].shape();
  if (filters.size() == 4 && in[X].shape().size() == 4 &&
      filters[3] * geometry.groups != in[X].dim(3)) {
    const int64_t channels = filters[3] * geometry.groups;
    fail("conv2d: the weights {} take {} channels, but the input {} has {}{}", to_string(filters),
         channels, to_string(in[X].shape()), in[X].dim(3),
         channels_first_hint(in[X].shape(), channels));
  }
  Shape result = kernels::ConvProblem::from(in[X].shape(), filters, geometry).y().shape();
  if (in[Bias] && in[Bias].shape() != Shape{filters[0]})
    fail("conv2d: the bias is {}, but there are {} filters", to_string(in[Bias].shape()),
         filters[0]);
  if (in[Residual] && in[Residual].shape() != result) {
    fail("conv2d: the residual is {}, but the result is {}", to_string(in[Residual].shape()),
         to_string(result));
  }
  check_slope(activation, {}, result);
  return result;
}

Variable op::Conv2d::run(const Variables& in) const {
  const Variable& x = in[X];
  const Variable& weight = in[Weight];
  const Variable& residual = in[Residual];
  auto problem = kernels::ConvProblem::from(x.shape(), weight.shape(), geometry);
  problem.precision = precision_on(x.value().device());
  problem.has_fixed_weights = !needs_gradient(weight);
  // Here is where a network's activations take their storage type. Later ops keep it.
  const DType given = x.value().dtype();
  const DType dtype = at_least_32_bits(given) == DType::F32 ? problem.storage() : given;
  const auto wanted = statistics ? *statistics : kernels::BatchNormStatistics();

  // The backward pass needs the activation's sign, and a residual of another type widens the sum.
  const bool can_fuse = fusion_enabled() &&
                        (activation.keeps_sign() || std::ranges::none_of(in, needs_gradient)) &&
                        (!residual || residual.value().dtype() == dtype);
  if ((residual || !activation.is_identity()) && !can_fuse) {
    Variable y = unfused_epilogue(conv2d(x, weight, in[Bias], geometry), residual, activation);
    kernels::ConvForward{.y = y.value(), .statistics = wanted}.finish_unfused();
    return y;
  }
  const Tensor stored = x.value().to(dtype);
  const Tensor y = stored.new_empty(problem.y().shape());
  kernels::run(kernels::ConvForward{problem, activation, stored, weight.value(), in[Bias].value(),
                                    y, residual.value(), wanted});

  // A depthwise layer does so little that computing its input again would double its time.
  const bool may_recompute = problem.group_inputs() > 1 || problem.groups == 1;
  const Variable to_save = may_recompute && dtype == given ? x : Variable(stored);
  const auto input = saved_or_recomputed(needs_gradient(weight) ? to_save : Variable());
  const Saved filters(weight);
  const Saved output(activation.is_identity() ? Tensor() : y);
  const auto request = x.requires_grad() ? x.node()->sums_request : std::weak_ptr<SumsRequest>();
  auto backward = [=, epilogue = activation](const Tensor& dy, InputGradients& inputs) {
    const Tensor dz = through_activation(epilogue, output.get(), dy);
    run_gradients(problem, input, inputs.wanted(X) ? filters.get() : Tensor(), dz, inputs,
                  request.lock().get());
    inputs.add(Residual, dz);
  };
  return record(name(), in, y, backward);
}

Variable conv2d(const Variable& x, const Variable& weight, const Variable& bias,
                const ConvGeometry& geometry, Activation activation, const Variable& residual) {
  return call_op(op::Conv2d{geometry, activation}, {x, weight, bias, residual});
}

}  // namespace fovea
