// The ops of autograd/ops.h as modules. Defaults and parameter names are PyTorch's.
#pragma once

#include "autograd/ops.h"
#include "nn/folding.h"
#include "nn/init.h"
#include "nn/module.h"

namespace fovea {

struct ConvOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  Activation activation = {};
  Init init = Init::Torch;
};

class Conv2d : public Module {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, Size2 window, const ConvOptions& options = {});

  /// pool(conv(x)), for a max-pool. An activation that keeps the order of values can as well come
  /// after it, where there are fewer of them, and then the large tensor between need not be saved.
  Variable before_max_pool(Module& pool, const Variable& x);

  Variable weight;  ///< [out, height, width, in / groups]
  Variable bias;

 protected:
  Variable forward(const Variable& x) override;

 private:
  friend class BatchNorm;

  ConvGeometry geometry_;
  Activation activation_;
};

class Dense : public Module {
 public:
  Dense(int64_t inputs, int64_t outputs, Init init = Init::Torch);

  Variable weight;  ///< [out, in]
  Variable bias;

 protected:
  Variable forward(const Variable& x) override { return dense(x, weight, bias); }
};

class BatchNorm : public Module {
 public:
  explicit BatchNorm(int64_t channels, Activation activation = {}, float momentum = 0.1F,
                     float epsilon = 1e-5F);

  using Module::operator();
  /// Adds `residual` before the activation.
  Variable operator()(const Variable& x, const Variable& residual);

  /// Normalises conv(x), and then applies PReLU if there is a `slope`. In training the convolution
  /// measures the statistics, and in inference this layer is folded into its weights and bias.
  Variable after(Conv2d& conv, const Variable& x, const Variable& residual = {},
                 const Variable& slope = {});

  /// From now on it uses the stored statistics in training too. Its weight and bias still learn.
  void keep_statistics() { keeps_statistics_ = true; }

  BatchNormTensors tensors;

 protected:
  Variable forward(const Variable& x) override { return normalise(x, {}); }

 private:
  Variable normalise(const Variable& x, const BatchNormFusion& fusion);
  Variable fold_into(Conv2d& conv, const Variable& x, const Variable& residual,
                     const Variable& slope);

  bool measures() const { return is_training() && !keeps_statistics_; }
  bool can_fold_into(const Conv2d& conv, const Variable& slope) const;

  BatchNormOptions options_;

  FoldedConv folded_;
  bool keeps_statistics_ = false;
};

/// Calls keep_statistics() on every batchnorm in it.
void keep_all_statistics(Module& network);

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
      : weight(add_parameter("weight", Tensor::full({slopes}, 0.25))) {}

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

class PixelShuffle : public Module {
 public:
  explicit PixelShuffle(int64_t factor) : factor_(factor) {}

  Variable with_prelu(const Variable& x, const Variable& slope) const {
    return in_scope([&] { return pixel_shuffle(x, factor_, slope); });
  }

 protected:
  Variable forward(const Variable& x) override { return pixel_shuffle(x, factor_); }

 private:
  int64_t factor_;
};

struct Flatten : Lambda {
  Flatten() : Lambda(flatten) {}
};

}  // namespace fovea
