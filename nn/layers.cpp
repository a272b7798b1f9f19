#include "nn/layers.h"

#include "kernels/ranks/ranks.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Between the seeds of two ranks, which see other images and so should drop other values.
constexpr uint64_t kFarApart = 0xD1B54A32D192ED03;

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
  bias = add_parameter("bias", options.bias ? initial_bias(shape, options.init) : Tensor());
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
              add_buffer("running_var", Tensor::full({channels}, 1)),
              add_buffer("num_batches_tracked", new_counter())},
      options_{.momentum = momentum, .epsilon = epsilon, .activation = activation} {}

Variable BatchNorm::operator()(const Variable& x, const Variable& residual) {
  return in_scope([&] { return normalise(x, {residual}); });
}

Variable BatchNorm::normalise(const Variable& x, const BatchNormFusion& fusion) {
  options_.training = measures();
  return batch_norm(x, tensors, options_, fusion);
}

void keep_all_statistics(Module& network) {
  network.for_each_module([](Module& module) {
    if (auto* norm = dynamic_cast<BatchNorm*>(&module)) norm->keep_statistics();
  });
}

Dropout::Dropout(float probability)
    : probability_(probability),
      seed_(module_random().bits() ^ (kFarApart * ranks::rank())),
      counter_(add_transient("counter", new_counter())) {}

Variable Dropout::forward(const Variable& x) {
  if (is_training()) return dropout(x, probability_, seed_, counter_.value());
  return identity(x);
}

}  // namespace fovea
