#include "kernels/batchnorm/batchnorm.h"

#include "autograd/graph.h"
#include "autograd/ops.h"
#include "autograd/sums_request.h"
#include "kernels/dispatch.h"
#include "tensor/error.h"

namespace fovea {
namespace {

void check_shapes(const Variable& x, const BatchNormTensors& tensors, bool training,
                  const Variable& residual) {
  const Shape channels{x.dim(-1)};
  const bool has_running = !training || tensors.running_mean || tensors.running_variance;
  std::vector<Variable> per_channel{tensors.weight, tensors.bias};
  if (has_running) {
    per_channel.insert(per_channel.end(), {tensors.running_mean, tensors.running_variance});
  }
  for (const Variable& tensor : per_channel) {
    if (tensor.shape() == channels) continue;
    fail("batch_norm: the input {} has {} channels, but a parameter or statistic is {}",
         to_string(x.shape()), channels[0], tensor ? to_string(tensor.shape()) : "missing");
  }
  if (residual && residual.shape() != x.shape()) {
    fail("batch_norm: the residual is {}, but the input is {}", to_string(residual.shape()),
         to_string(x.shape()));
  }
  if (training && x.value().size() == channels[0]) {
    fail(
        "batch_norm: training needs more than one value a channel, but the input is {}; use a "
        "larger batch or larger images",
        to_string(x.shape()));
  }
}

/// The mean and variance to normalise with.
std::pair<Tensor, Tensor> statistics(const Tensor& x, const BatchNormTensors& tensors,
                                     const BatchNormOptions& options,
                                     kernels::BatchNormStatistics measured) {
  if (!options.training) return {tensors.running_mean.value(), tensors.running_variance.value()};
  if (!measured.mean) {
    measured = statistics_for(tensors, options.momentum);
    measured.x = x;
    kernels::run(measured);
  }
  return {measured.mean, measured.variance};
}

/// Gives the inputs back later, without the residual.
using SavedInputs = std::function<kernels::BatchNormInputs()>;

SavedInputs saved(const kernels::BatchNormInputs& in) {
  return [epsilon = in.epsilon, activation = in.activation, x = Saved(in.x),
          mean = Saved(in.mean, "mean"), variance = Saved(in.variance, "variance"),
          weight = Saved(in.weight), bias = Saved(in.bias), slope = Saved(in.slope)] {
    return kernels::BatchNormInputs{epsilon,      activation, x.get(), mean.get(), variance.get(),
                                    weight.get(), bias.get(), {},      slope.get()};
  };
}

Tensor normalised(const kernels::BatchNormInputs& in) {
  Tensor y = in.x.empty_like();
  kernels::run(kernels::BatchNormForward{in, y});
  return y;
}

/// `y` is needed only after a residual, for the sign of the activation's input.
std::shared_ptr<SumsRequest> request_for(const SavedInputs& in, const Saved& y) {
  return std::make_shared<SumsRequest>(SumsRequest{[=] {
    const kernels::BatchNormInputs inputs = in();
    return kernels::BatchNormSums{inputs, y.get(), inputs.mean.new_empty({inputs.channels(), 4})};
  }});
}

Backward backward_of(const SavedInputs& in, const Saved& y, bool training,
                     const std::shared_ptr<SumsRequest>& request) {
  return [=](const Tensor& dy, InputGradients& inputs) {
    kernels::BatchNormBackward call{
        .in = in(), .statistics_depend_on_x = training, .sums = request->sums};
    if (y.get() && !call.sums) {
      call.dresidual = inputs.destination_over_dy(3);
    } else {
      inputs.add(3, dy);
    }
    call.dx = inputs.destination_over_dy(0);
    call.dweight = inputs.destination(1);
    call.dbias = inputs.destination(2);
    call.dslope = inputs.destination(4);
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

}  // namespace

kernels::BatchNormStatistics statistics_for(const BatchNormTensors& tensors, float momentum) {
  const Tensor& like = tensors.weight.value();
  return {momentum,
          {},
          like.empty_like(),
          like.empty_like(),
          tensors.running_mean.value(),
          tensors.running_variance.value(),
          tensors.batches_seen.value()};
}

Variable batch_norm(const Variable& x, const BatchNormTensors& tensors,
                    const BatchNormOptions& options, const BatchNormFusion& fusion) {
  const auto& [residual, slope, measured] = fusion;
  check_shapes(x, tensors, options.training, residual);
  const bool can_fuse_slope = fusion_enabled() && slope && slope.value().size() == 1 &&
                              options.activation.is_identity() && !residual;
  if (slope && !can_fuse_slope) {
    return prelu(batch_norm(x, tensors, options, {residual, {}, measured}), slope);
  }
  // After a residual, a negative slope loses the sign that the backward pass needs.
  const bool can_fuse = fusion_enabled() && (!residual || options.activation.slope >= 0);
  if (!can_fuse && (residual || !options.activation.is_identity())) {
    const Variable plain = batch_norm(
        x, tensors, {options.training, options.momentum, options.epsilon}, {.measured = measured});
    return activate(residual ? cast(plain + residual, plain.value().dtype()) : plain,
                    options.activation);
  }
  const auto [mean, variance] = statistics(x.value(), tensors, options, measured);
  const kernels::BatchNormInputs in{
      options.epsilon,        options.activation,   x.value(),        mean,         variance,
      tensors.weight.value(), tensors.bias.value(), residual.value(), slope.value()};
  const Tensor y = normalised(in);
  const SavedInputs saved_inputs = saved(in);
  const Saved output(residual && !options.activation.is_identity() ? y : Tensor());
  const std::shared_ptr<SumsRequest> request = request_for(saved_inputs, output);
  // In training the result does not depend on the running statistics.
  const auto statistic = [&](const Variable& running) {
    return options.training ? Variable() : running;
  };
  Variable result = record({"batch_norm",
                            {{"epsilon", numbers(options.epsilon)},
                             {"training", numbers(options.training)},
                             {"activation_slope", numbers(options.activation.slope)}}},
                           {x, tensors.weight, tensors.bias, residual, slope,
                            statistic(tensors.running_mean), statistic(tensors.running_variance)},
                           y, backward_of(saved_inputs, output, options.training, request));
  if (result.requires_grad()) result.node()->sums_request = request;
  if (result.requires_grad() && !residual && is_worth_recomputing(y)) {
    result.node()->recompute = [=] { return normalised(saved_inputs()); };
  }
  return result;
}

}  // namespace fovea
