#include "nn/layers.h"

#include <algorithm>
#include <array>

#include "autograd/graph.h"
#include "kernels/counter/counter.h"
#include "kernels/dispatch.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Tensor new_counter() { return Tensor::zeros({}, Device::Cpu, DType::I64); }

}  // namespace

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, Size2 window, const ConvOptions& options)
    : geometry_{options.stride, options.padding, options.dilation, options.groups},
      activation_(options.activation) {
  if (options.groups < 1 || in_channels % options.groups != 0) {
    fail("Conv2d: {} input channels do not split into {} groups", in_channels, options.groups);
  }
  const Shape shape{out_channels, window.height, window.width, in_channels / options.groups};
  weight =
      add_parameter("weight", initial_weight(shape, options.init), /*file_order=*/{0, 3, 1, 2});
  if (options.bias) bias = add_parameter("bias", initial_bias(shape, options.init));
}

Variable Conv2d::forward(const Variable& x) {
  return conv2d(x, weight, bias, geometry_, activation_);
}

Dense::Dense(int64_t inputs, int64_t outputs, Init init)
    : weight(add_parameter("weight", initial_weight({outputs, inputs}, init))),
      bias(add_parameter("bias", initial_bias({outputs, inputs}, init))) {}

BatchNorm::BatchNorm(int64_t channels, Activation activation, float momentum, float epsilon)
    : tensors{add_parameter("weight", Tensor::full({channels}, 1)),
              add_parameter("bias", Tensor::zeros({channels})),
              add_buffer("running_mean", Tensor::zeros({channels})),
              add_buffer("running_var", Tensor::full({channels}, 1))},
      options_{.momentum = momentum, .epsilon = epsilon, .activation = activation},
      batches_seen_(add_buffer("num_batches_tracked", new_counter())) {}

Variable BatchNorm::operator()(const Variable& x, const Variable& residual) {
  return in_scope([&] { return normalise(x, residual); });
}

Variable BatchNorm::after(Conv2d& conv, const Variable& x, const Variable& residual) {
  if (!can_fold_into(conv)) return (*this)(conv(x), residual);
  folded_.refresh(conv.weight, conv.bias, tensors, options_.epsilon);
  return conv2d(x, folded_.weight, folded_.bias, conv.geometry_, options_.activation, residual);
}

// A trace shows the layers as they were written.
bool BatchNorm::can_fold_into(const Conv2d& conv) const {
  return !measures() && fusion_enabled() && Tracer::active() == nullptr &&
         conv.activation_.is_identity() && conv.weight.dim(0) == tensors.weight.dim(0) &&
         std::ranges::none_of(std::array{conv.weight, conv.bias, tensors.weight, tensors.bias},
                              needs_gradient);
}

Variable BatchNorm::normalise(const Variable& x, const Variable& residual) {
  options_.training = measures();
  Variable y = batch_norm(x, tensors, options_, residual);
  if (measures()) kernels::run(kernels::Increment{batches_seen_.value()});
  return y;
}

Dropout::Dropout(float probability)
    : probability_(probability),
      seed_(module_random().bits()),
      counter_(add_transient("counter", new_counter())) {}

Variable Dropout::forward(const Variable& x) {
  if (is_training()) return dropout(x, probability_, seed_, counter_.value());
  return identity(x);
}

}  // namespace fovea
