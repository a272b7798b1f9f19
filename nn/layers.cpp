#include "nn/layers.h"

#include <algorithm>
#include <array>

#include "autograd/graph.h"
#include "kernels/ranks/ranks.h"
#include "nn/hooks.h"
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
  if (options.bias) bias = add_parameter("bias", initial_bias(shape, options.init));
}

Variable Conv2d::forward(const Variable& x) {
  return conv2d(x, weight, bias, geometry_, activation_);
}

Variable Conv2d::before_max_pool(Module& pool, const Variable& x) {
  const bool is_trained = needs_gradient(x) || needs_gradient(weight);
  if (!is_trained || !layers_may_merge() || activation_.slope < 0) return pool((*this)(x));
  const Variable pooled = pool(in_scope([&] { return conv2d(x, weight, bias, geometry_); }));
  return in_scope([&] { return activate(pooled, activation_); });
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

Variable BatchNorm::after(Conv2d& conv, const Variable& x, const Variable& residual,
                          const Variable& slope) {
  const bool can_fuse = layers_may_merge() && conv.weight.dim(0) == tensors.weight.dim(0);
  if (can_fuse && can_fold_into(conv, slope)) return fold_into(conv, x, residual, slope);

  BatchNormFusion fusion{residual, slope};
  const auto problem = kernels::ConvProblem::from(x.shape(), conv.weight.shape(), conv.geometry_);
  if (can_fuse && measures() && problem.y().size() > problem.out_channels) {
    fusion.measured = statistics_for(tensors, options_.momentum);
  }
  const Variable y = conv.in_scope([&] {
    return conv2d(x, conv.weight, conv.bias, conv.geometry_, conv.activation_, {}, fusion.measured);
  });
  return in_scope([&] { return normalise(y, fusion); });
}

bool BatchNorm::can_fold_into(const Conv2d& conv, const Variable& slope) const {
  return !measures() && conv.activation_.is_identity() &&
         (!slope || (slope.value().size() == 1 && options_.activation.is_identity())) &&
         std::ranges::none_of(
             std::array{conv.weight, conv.bias, tensors.weight, tensors.bias, slope},
             needs_gradient);
}

Variable BatchNorm::fold_into(Conv2d& conv, const Variable& x, const Variable& residual,
                              const Variable& slope) {
  return conv.in_scope([&] {
    folded_.refresh(conv.weight, conv.bias, tensors, options_.epsilon, slope);
    return conv2d(x, folded_.weight, folded_.bias, conv.geometry_,
                  slope ? folded_.prelu : options_.activation, residual);
  });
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
