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

bool can_fuse(const auto& call, const Tensor& operand) {
  return fusion_enabled() && kernels::will_fuse(call, operand.device());
}

/// A batchnorm of the input becomes an op of its own, unless the variant takes it on.
void settle_input_norm(auto& call) {
  if (call.input_norm.mean && !can_fuse(call, call.x))
    call.x = std::exchange(call.input_norm, {}).applied_to(call.x);
}

/// The gradient of a convolution's sums. After a fused pool it is small, and it is spread out to
/// their size only if a variant needs that.
class Upstream {
 public:
  Upstream(Tensor dz, kernels::FusedPool pool) : dz_(std::move(dz)), pool_(std::move(pool)) {}

  /// Sets the `dy` and the `pool` of a gradient's call.
  void give_to(auto& call) {
    call.dy = dz_;
    call.pool = pool_;
    if (!pool_.is_wanted || can_fuse(call, dz_)) return;
    if (!spread_) spread_ = pool_.spread(call.problem, dz_);
    call.dy = spread_;
    call.pool = {};
  }

 private:
  Tensor dz_;
  kernels::FusedPool pool_;
  Tensor spread_;
};

/// The input as the weight gradient reads it.
struct SavedInput {
  std::function<Tensor()> value;  ///< It may have to be computed again.
  SavedNorm norm;                 ///< If it is set, the value is that batchnorm's result.
};

/// Either gradient is optional. The bias's is summed apart, unless the variant takes it on.
void run_weight_gradient(kernels::ConvWeightGradient call, const SavedInput& input,
                         Upstream& upstream) {
  const kernels::Output dbias = std::exchange(call.dbias, {});
  if (call.dw.tensor && input.norm) call.input_norm = {input.norm()};
  if (call.dw.tensor) call.x = input.norm ? call.input_norm.x : input.value();
  upstream.give_to(call);
  settle_input_norm(call);
  call.dbias = dbias;
  if (dbias.tensor && !(call.dw.tensor && can_fuse(call, call.dy))) {
    const Tensor dy = call.pool.spread(call.problem, call.dy);
    kernels::reduce_to(kernels::ReduceKind::Sum, dy, std::exchange(call.dbias, {}));
  }
  if (call.dw.tensor) kernels::run(call);
}

/// `request` may be null. It is met if the variants of both ops can.
void run_data_gradient(kernels::ConvDataGradient call, Upstream& upstream, SumsRequest* request) {
  upstream.give_to(call);
  // A batchnorm that is still in F32 would lose digits if its input were cast for the epilogue.
  if (request != nullptr && call.dx.tensor.dtype() == call.dy.dtype()) {
    call.norm = request->describe();
    const kernels::BatchNormBackward next{
        .in = call.norm.in, .dy = call.dx.tensor, .sums = call.norm.sums};
    if (!can_fuse(call, call.dy) || !can_fuse(next, call.dy)) call.norm = {};
    request->sums = call.norm.sums;
  }
  kernels::run(call);
}

/// The weights' gradient comes first, so that an input that is computed again goes before dx is
/// made.
void run_gradients(const kernels::ConvProblem& problem, const SavedInput& x, const Tensor& w,
                   Upstream upstream, Device device, InputGradients& inputs, SumsRequest* request) {
  const kernels::Output dw = inputs.destination(ConvInput::Weight);
  const kernels::Output dbias = inputs.destination(ConvInput::Bias);
  const auto to_weights = [&] {
    if (dw.tensor || dbias.tensor) run_weight_gradient({problem, {}, {}, dw, dbias}, x, upstream);
  };
  const auto to_input = [&] {
    run_data_gradient({problem, {}, w, inputs.destination(ConvInput::X)}, upstream,
                      inputs.is_last_user(ConvInput::X) ? request : nullptr);
  };
  // A gradient that is added to may be the input's too.
  if (inputs.wanted(ConvInput::X) && !dw.accumulate)
    return side_by_side(device, to_weights, to_input);
  to_weights();
  if (inputs.wanted(ConvInput::X)) to_input();
}

Backward backward_of(const kernels::ConvForward& call, const SavedInput& input, const Variable& x) {
  const Saved filters(call.w);
  const Saved winners(call.pool.winners, "winners");
  // A pool's winners also say where a ReLU lets no gradient pass.
  const bool is_in_winners = call.pool.is_wanted && call.activation.slope == 0;
  const Activation epilogue = is_in_winners ? Activation() : call.activation;
  const Saved output(epilogue.is_identity() ? Tensor() : call.y);
  const auto request = x.requires_grad() ? x.node()->sums_request : std::weak_ptr<SumsRequest>();
  return [=, problem = call.problem](const Tensor& dy, InputGradients& inputs) {
    const Tensor dz = through_activation(epilogue, output.get(), dy);
    run_gradients(problem, input, inputs.wanted(ConvInput::X) ? filters.get() : Tensor(),
                  {dz, {bool{winners.get()}, winners.get()}}, dz.device(), inputs,
                  request.lock().get());
    inputs.add(ConvInput::Residual, dz);
  };
}

/// The convolution alone, and then its pool and its epilogue as ops of their own.
Variable run_unfused(const op::Conv2d& conv, const Variables& in) {
  Variable y = op::Conv2d{.geometry = conv.geometry, .input_norm = conv.input_norm}.run(
      {in[ConvInput::X], in[ConvInput::Weight], in[ConvInput::Bias], {}});
  y = unfused_epilogue(conv.pools ? max_pool(y) : y, in[ConvInput::Residual], conv.activation);
  if (conv.statistics)
    kernels::ConvForward{.y = y.value(), .statistics = *conv.statistics}.finish_unfused();
  return y;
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
  const auto problem = kernels::ConvProblem::from(in[X].shape(), filters, geometry);
  Shape result = (pools ? problem.pooled() : problem.y()).shape();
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
  const bool trains = std::ranges::any_of(in, needs_gradient);

  // The backward pass needs the activation's sign, and a residual of another type widens the sum.
  const bool can_finish = fusion_enabled() && (activation.keeps_sign() || !trains) &&
                          (!residual || residual.value().dtype() == dtype);
  kernels::ConvForward call{.problem = problem,
                            .activation = activation,
                            .w = weight.value(),
                            .bias = in[Bias].value(),
                            .residual = residual.value(),
                            .pool = {pools}};
  if (((residual || !activation.is_identity()) && !can_finish) ||
      (pools && !can_fuse(call, call.w)))
    return run_unfused(*this, in);

  const SavedNorm norm = input_norm ? std::exchange(*input_norm, nullptr) : nullptr;
  if (norm) call.input_norm = {norm()};
  if (statistics) call.statistics = *statistics;
  call.x = x.value().to(dtype);
  call.y = call.x.new_empty((pools ? problem.pooled() : problem.y()).shape());
  if (pools && trains)
    call.pool.winners = Tensor::empty(call.y.shape(), call.y.device(), DType::I32);
  settle_input_norm(call);
  kernels::run(call);

  // A depthwise layer does so little that computing its input again would double its time.
  const bool may_recompute = problem.group_inputs() > 1 || problem.groups == 1;
  const Variable to_save = may_recompute && dtype == given ? x : Variable(call.x);
  SavedInput input;
  if (needs_gradient(weight)) input = {norm ? nullptr : saved_or_recomputed(to_save), norm};
  return record(name(), in, call.y, backward_of(call, input, x));
}

Variable conv2d(const Variable& x, const Variable& weight, const Variable& bias,
                const ConvGeometry& geometry, Activation activation, const Variable& residual) {
  return call_op(op::Conv2d{geometry, activation}, {x, weight, bias, residual});
}

}  // namespace fovea
