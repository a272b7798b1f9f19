// The ops of autograd/ops.h as modules. Defaults and parameter names are PyTorch's.
#pragma once

#include "autograd/ops.h"
#include "nn/init.h"
#include "nn/module.h"

namespace fovea {

struct ConvOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  Activation activation = {};  ///< With PReLU, the layer has a parameter `slope`.
  Init init = Init::Torch;
};

class Conv2d : public Module {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, Size2 window, const ConvOptions& options = {});

  Variable weight;  ///< [out, height, width, in / groups]
  Variable bias;

 protected:
  Variable forward(const Variable& x) override;

 private:
  ConvGeometry geometry_;
  Activation activation_;
  Variable slope_;
};

struct ConvTransposeOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 output_padding = 0;
  Size2 dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  Init init = Init::Torch;
};

class ConvTranspose2d : public Module {
 public:
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, Size2 window,
                  const ConvTransposeOptions& options = {});

  Variable weight;  ///< [in, height, width, out / groups]
  Variable bias;

 protected:
  Variable forward(const Variable& x) override {
    return conv_transpose2d(x, weight, bias, geometry_, output_padding_);
  }

 private:
  ConvGeometry geometry_;
  Size2 output_padding_;
};

class Dense : public Module {
 public:
  Dense(int64_t inputs, int64_t outputs, Init init = Init::Torch, bool has_bias = true);

  Variable weight;  ///< [out, in]
  Variable bias;

 protected:
  Variable forward(const Variable& x) override { return dense(x, weight, bias); }
};

class BatchNorm : public Module {
 public:
  /// A scale that is not learnt stays at 1.
  explicit BatchNorm(int64_t channels, Activation activation = {}, float momentum = 0.1F,
                     float epsilon = 1e-5F, bool learns_scale = true);

  BatchNormTensors tensors;

 protected:
  /// A second input is a residual, which is added before the activation.
  Variables forward_many(const Variables& inputs) override;

 private:
  float momentum_;
  float epsilon_;
  Activation activation_;
  Variable slope_;
};

class GroupNorm : public Module {
 public:
  GroupNorm(int64_t groups, int64_t channels, float epsilon = 1e-5F)
      : weight(add_parameter("weight", Tensor::full({channels}, 1))),
        bias(add_parameter("bias", Tensor::zeros({channels}))),
        groups_(groups),
        epsilon_(epsilon) {}

  Variable weight;
  Variable bias;

 protected:
  Variable forward(const Variable& x) override {
    return group_norm(x, groups_, weight, bias, epsilon_);
  }

 private:
  int64_t groups_;
  float epsilon_;
};

class LayerNorm : public Module {
 public:
  explicit LayerNorm(int64_t channels, float epsilon = 1e-5F)
      : weight(add_parameter("weight", Tensor::full({channels}, 1))),
        bias(add_parameter("bias", Tensor::zeros({channels}))),
        epsilon_(epsilon) {}

  Variable weight;
  Variable bias;

 protected:
  Variable forward(const Variable& x) override { return layer_norm(x, weight, bias, epsilon_); }

 private:
  float epsilon_;
};

/// The seed for a new dropout layer's masks. It follows from seed_modules() and the rank.
uint64_t new_dropout_seed();

class Dropout : public Module {
 public:
  explicit Dropout(float probability);

 protected:
  Variable forward(const Variable& x) override;

 private:
  float probability_;
  uint64_t seed_;
  Variable counter_;
};

class PRelu : public Module {
 public:
  /// One slope for all channels, or one for each.
  explicit PRelu(int64_t slopes = 1)
      : weight(add_parameter("weight", Tensor::full({slopes}, Activation::prelu().slope))) {}

  Variable weight;

 protected:
  Variable forward(const Variable& x) override { return prelu(x, weight); }
};

/// Any function without parameters as a layer.
class Lambda : public Module {
 public:
  explicit Lambda(std::function<Variable(const Variable&)> function)
      : function_(std::move(function)) {}

 protected:
  Variable forward(const Variable& x) override { return function_(x); }

 private:
  std::function<Variable(const Variable&)> function_;
};

struct Relu : Lambda {
  Relu() : Lambda(relu) {}
};

struct LeakyRelu : Lambda {
  explicit LeakyRelu(float slope = 0.01F)
      : Lambda([=](const Variable& x) { return leaky_relu(x, slope); }) {}
};

/// Any activation but PReLU, as in Activate(Activation::silu()).
struct Activate : Lambda {
  explicit Activate(Activation activation)
      : Lambda([=](const Variable& x) { return activate(x, activation); }) {}
};

struct Sigmoid : Lambda {
  Sigmoid() : Lambda(sigmoid) {}
};

struct Tanh : Lambda {
  Tanh() : Lambda([](const Variable& x) { return tanh(x); }) {}
};

struct Softmax : Lambda {
  Softmax() : Lambda(softmax) {}
};

struct MaxPool : Lambda {
  explicit MaxPool(const PoolGeometry& geometry = {})
      : Lambda([=](const Variable& x) { return max_pool(x, geometry); }) {}
};

struct AvgPool : Lambda {
  explicit AvgPool(const PoolGeometry& geometry = {})
      : Lambda([=](const Variable& x) { return avg_pool(x, geometry); }) {}
};

struct AdaptiveAvgPool : Lambda {
  explicit AdaptiveAvgPool(Size2 size)
      : Lambda([=](const Variable& x) { return adaptive_avg_pool(x, size); }) {}
};

struct GlobalAvgPool : Lambda {
  GlobalAvgPool() : Lambda(global_avg_pool) {}
};

struct GlobalMaxPool : Lambda {
  GlobalMaxPool() : Lambda(global_max_pool) {}
};

struct PixelShuffle : Lambda {
  explicit PixelShuffle(int64_t factor)
      : Lambda([=](const Variable& x) { return pixel_shuffle(x, factor); }) {}
};

struct PixelUnshuffle : Lambda {
  explicit PixelUnshuffle(int64_t factor)
      : Lambda([=](const Variable& x) { return pixel_unshuffle(x, factor); }) {}
};

struct Upsample : Lambda {
  explicit Upsample(Size2 factor, Interpolation how = Interpolation::Nearest)
      : Lambda([=](const Variable& x) { return upsample(x, factor, how); }) {}
};

struct Pad : Lambda {
  Pad(Size2 before, Size2 after, Edge edge = Edge::Constant)
      : Lambda([=](const Variable& x) { return pad(x, before, after, edge); }) {}
};

struct Flatten : Lambda {
  Flatten() : Lambda(flatten) {}
};

}  // namespace fovea
