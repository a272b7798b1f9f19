#include "kernels/ops/batchnorm/batchnorm.h"

#include "autograd/ops/op.h"
#include "autograd/ops/sums_request.h"
#include "kernels/dispatch.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using NormInput = op::BatchNorm::Input;

SavedNorm saved(const kernels::BatchNormInputs& in) {
  return [epsilon = in.epsilon, activation = in.activation, x = Saved(in.x),
          mean = Saved(in.mean, "mean"), variance = Saved(in.variance, "variance"),
          weight = Saved(in.weight), bias = Saved(in.bias), slope = Saved(in.slope)] {
    return kernels::BatchNormInputs{epsilon,      activation, x.get(), mean.get(), variance.get(),
                                    weight.get(), bias.get(), {},      slope.get()};
  };
}

/// `y` is needed only after a residual, for the sign of the activation's input.
std::shared_ptr<SumsRequest> request_for(const SavedNorm& in, const Saved& y) {
  return std::make_shared<SumsRequest>(SumsRequest{[=] {
    const kernels::BatchNormInputs inputs = in();
    return kernels::BatchNormSums{inputs, y.get(), inputs.mean.new_empty({inputs.channels(), 4})};
  }});
}

Backward backward_of(const SavedNorm& in, const Saved& y, bool training,
                     const std::shared_ptr<SumsRequest>& request) {
  return [=](const Tensor& dy, InputGradients& inputs) {
    kernels::BatchNormBackward call{
        .in = in(), .statistics_depend_on_x = training, .sums = request->sums};
    if (y.get() && !call.sums) {
      call.dresidual = inputs.destination_over_dy(NormInput::Residual);
    } else {
      inputs.add(NormInput::Residual, dy);
    }
    call.dx = inputs.destination_over_dy(NormInput::X);
    call.dweight = inputs.destination(NormInput::Weight);
    call.dbias = inputs.destination(NormInput::Bias);
    call.dslope = inputs.destination(NormInput::Slope);
    call.dy = dy;
    call.y = y.get();
    kernels::run(call);
  };
}

/// Large results make up most of a network's memory, and the CPU computes them again quickly. A GPU
/// is bound by its memory's speed, and would pay for two more passes over each.
bool is_worth_recomputing(const Tensor& y) {
  return y.device() == Device::Cpu && y.bytes() > (size_t{3} << 20);
}

/// Whether the kernels can apply the residual and the activation.
bool can_fuse_epilogue(Activation activation, const Variables& in) {
  const Variable& residual = in[NormInput::Residual];
  if (!fusion_enabled()) return false;
  if (!residual) return !activation.is_learnt() || in[NormInput::Slope].value().size() == 1;
  // After a residual, the backward pass has only the result to tell it the activation's sign.
  return activation.keeps_sign() && residual.value().dtype() == in[NormInput::X].value().dtype();
}

}  // namespace

Attributes op::BatchNorm::attributes() {
  return {{"training", &training},
          {"momentum", &momentum},
          {"epsilon", &epsilon},
          {"activation", &activation}};
}

Shape op::BatchNorm::shape(const Variables& in) const {
  const Shape& x = in[X].shape();
  const int64_t channels = in[X].dim(-1);
  const bool has_running = !training || in[Mean] || in[Variance];
  for (const Input input : {Weight, Bias, Mean, Variance}) {
    if (in[input].shape() == Shape{channels} || (input >= Mean && !has_running)) continue;
    fail("batch_norm: the input {} has {} channels, but a parameter or statistic is {}{}",
         to_string(x), channels, in[input] ? to_string(in[input].shape()) : "missing",
         channels_first_hint(x, element_count(in[Weight].shape())));
  }
  if (in[BatchesSeen] && element_count(in[BatchesSeen].shape()) != 1)
    fail("batch_norm: the count of batches must be a single I64");
  if (in[Residual] && in[Residual].shape() != x) {
    fail("batch_norm: the residual is {}, but the input is {}", to_string(in[Residual].shape()),
         to_string(x));
  }
  if (training && element_count(x) == channels) {
    fail(
        "batch_norm: training needs more than one value a channel, but the input is {}; use a "
        "larger batch or larger images",
        to_string(x));
  }
  check_slope(activation, in[Slope], x);
  return x;
}

kernels::BatchNormStatistics op::BatchNorm::request_statistics(const Variables& in) const {
  const Tensor& like = in[Weight].value();
  return {momentum,
          {},
          like.empty_like(),
          like.empty_like(),
          in[Mean].value(),
          in[Variance].value(),
          in[BatchesSeen].value()};
}

Variable op::BatchNorm::run(const Variables& in) const {
  const Variable& residual = in[Residual];
  if ((residual || !activation.is_identity()) && !can_fuse_epilogue(activation, in)) {
    Variables plain = in;
    plain[Residual] = plain[Slope] = Variable();
    return unfused_epilogue(BatchNorm{training, momentum, epsilon, {}, statistics}.run(plain),
                            residual, activation, in[Slope]);
  }
  kernels::BatchNormStatistics used{.mean = in[Mean].value(), .variance = in[Variance].value()};
  if (training) used = statistics ? *statistics : request_statistics(in);
  if (training && !statistics) {
    used.x = in[X].value();
    kernels::run(used);
  }
  const kernels::BatchNormInputs operands{epsilon,          activation,       in[X].value(),
                                          used.mean,        used.variance,    in[Weight].value(),
                                          in[Bias].value(), residual.value(), in[Slope].value()};
  const SavedNorm saved_inputs = saved(operands);
  const bool is_left = left_to_convolution && !is_16_bit(operands.x.dtype());
  if (is_left) *left_to_convolution = saved_inputs;
  const Tensor y = is_left ? operands.x : normalised(operands);
  const Saved output(residual && !activation.is_identity() ? y : Tensor());
  const std::shared_ptr<SumsRequest> request = request_for(saved_inputs, output);
  // In training the result does not depend on the running statistics.
  Variable result = record(name(), {in.begin(), in.begin() + (training ? Mean : BatchesSeen)}, y,
                           backward_of(saved_inputs, output, training, request));
  if (result.requires_grad() && !activation.is_curved()) result.node()->sums_request = request;
  if (result.requires_grad() && !residual && is_worth_recomputing(y)) {
    result.node()->recompute = [=] { return normalised(saved_inputs()); };
  }
  return result;
}

Variable batch_norm(const Variable& x, const BatchNormTensors& tensors,
                    const BatchNormOptions& options, const Variable& residual) {
  const auto& [weight, bias, mean, variance, batches_seen] = tensors;
  return call_op(
      op::BatchNorm{options.training, options.momentum, options.epsilon, options.activation},
      {x, weight, bias, residual, {}, mean, variance, batches_seen});
}

}  // namespace fovea
