#include "nn/layers.h"

#include "kernels/ranks/ranks.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Between the seeds of two ranks, which see other images and so should drop other values.
constexpr uint64_t kFarApart = 0xD1B54A32D192ED03;

Tensor new_counter() { return Tensor::zeros({}, Device::Cpu, DType::I64); }

/// No tensor, unless the activation learns its slope.
Tensor initial_slope(Activation activation) {
  return activation.is_learnt() ? Tensor::full({1}, activation.slope) : Tensor();
}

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
  bias = add_parameter("bias", options.bias ? initial_bias(shape, options.init) : Tensor());
  slope_ = add_parameter("slope", initial_slope(activation_));
}

Variable Conv2d::forward(const Variable& x) {
  return activate(conv2d(x, weight, bias, geometry_), activation_, slope_);
}

ConvTranspose2d::ConvTranspose2d(int64_t in_channels, int64_t out_channels, Size2 window,
                                 const ConvTransposeOptions& options)
    : geometry_{options.stride, options.padding, options.dilation, options.groups},
      output_padding_(options.output_padding) {
  if (options.groups < 1 || out_channels % options.groups != 0) {
    fail("ConvTranspose2d: {} output channels do not split into {} groups", out_channels,
         options.groups);
  }
  const Shape shape{in_channels, window.height, window.width, out_channels / options.groups};
  weight =
      add_parameter("weight", initial_weight(shape, options.init), /*file_order=*/{0, 3, 1, 2});
  const Shape per_output{out_channels, shape[1], shape[2], shape[3]};
  bias = add_parameter("bias", options.bias ? initial_bias(per_output, options.init) : Tensor());
}

Dense::Dense(int64_t inputs, int64_t outputs, Init init, bool has_bias)
    : weight(add_parameter("weight", initial_weight({outputs, inputs}, init))),
      bias(add_parameter("bias", has_bias ? initial_bias({outputs, inputs}, init) : Tensor())) {}

BatchNorm::BatchNorm(int64_t channels, Activation activation, float momentum, float epsilon,
                     bool learns_scale)
    : tensors{learns_scale ? add_parameter("weight", Tensor::full({channels}, 1))
                           : add_buffer("weight", Tensor::full({channels}, 1)),
              add_parameter("bias", Tensor::zeros({channels})),
              add_buffer("running_mean", Tensor::zeros({channels})),
              add_buffer("running_var", Tensor::full({channels}, 1)),
              add_buffer("num_batches_tracked", new_counter())},
      momentum_(momentum),
      epsilon_(epsilon),
      activation_(activation),
      slope_(add_parameter("slope", initial_slope(activation))) {}

Variables BatchNorm::forward_many(const Variables& inputs) {
  if (inputs.empty() || inputs.size() > 2)
    fail("BatchNorm takes an input and perhaps a residual, and was given {} inputs", inputs.size());
  const Variable y = batch_norm(inputs[0], tensors, {measures_statistics(), momentum_, epsilon_},
                                inputs.size() > 1 ? inputs[1] : Variable());
  return {activate(y, activation_, slope_)};
}

uint64_t new_dropout_seed() { return module_random().bits() ^ (kFarApart * ranks::rank()); }

Dropout::Dropout(float probability)
    : probability_(probability),
      seed_(new_dropout_seed()),
      counter_(add_transient("counter", new_counter())) {}

Variable Dropout::forward(const Variable& x) {
  if (is_training()) return dropout(x, probability_, seed_, counter_.value());
  return identity(x);
}

}  // namespace fovea
