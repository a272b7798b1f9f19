#include "models/classifiers/resnet.h"

#include <array>

#include "nn/layers.h"

namespace fovea {
namespace {

/// It has no bias, which the batchnorm after it would cancel.
Conv2d unbiased_conv(int64_t inputs, int64_t outputs, int64_t window, int64_t stride = 1) {
  return {inputs,
          outputs,
          window,
          {.stride = stride, .padding = window / 2, .bias = false, .init = Init::He}};
}

/// The way around a block: empty, unless the block changes the shape.
Sequential shortcut(int64_t inputs, int64_t outputs, int64_t stride) {
  if (inputs == outputs && stride == 1) return {};
  return Sequential(unbiased_conv(inputs, outputs, 1, stride), BatchNorm(outputs));
}

struct BasicBlock : Module {
  static constexpr int64_t kExpansion = 1;

  BasicBlock(int64_t inputs, int64_t width, int64_t stride)
      : conv1(add_module("conv1", unbiased_conv(inputs, width, 3, stride))),
        bn1(add_module("bn1", BatchNorm(width))),
        conv2(add_module("conv2", unbiased_conv(width, width, 3))),
        bn2(add_module("bn2", BatchNorm(width))),
        downsample(add_module("downsample", shortcut(inputs, width, stride))) {}

  Variable forward(const Variable& x) override {
    const Variable y = relu(bn1(conv1(x)));
    const Variable skip = downsample(x);
    return relu(bn2(conv2(y)) + skip);
  }

  Conv2d& conv1;
  BatchNorm& bn1;
  Conv2d& conv2;
  BatchNorm& bn2;
  Sequential& downsample;
};

struct Bottleneck : Module {
  static constexpr int64_t kExpansion = 4;

  Bottleneck(int64_t inputs, int64_t width, int64_t stride)
      : conv1(add_module("conv1", unbiased_conv(inputs, width, 1))),
        bn1(add_module("bn1", BatchNorm(width))),
        conv2(add_module("conv2", unbiased_conv(width, width, 3, stride))),
        bn2(add_module("bn2", BatchNorm(width))),
        conv3(add_module("conv3", unbiased_conv(width, kExpansion * width, 1))),
        bn3(add_module("bn3", BatchNorm(kExpansion * width))),
        downsample(add_module("downsample", shortcut(inputs, kExpansion * width, stride))) {}

  Variable forward(const Variable& x) override {
    Variable y = relu(bn1(conv1(x)));
    y = relu(bn2(conv2(y)));
    const Variable skip = downsample(x);
    return relu(bn3(conv3(y)) + skip);
  }

  Conv2d& conv1;
  BatchNorm& bn1;
  Conv2d& conv2;
  BatchNorm& bn2;
  Conv2d& conv3;
  BatchNorm& bn3;
  Sequential& downsample;
};

template <class Block>
Sequential resnet(std::array<int, 4> blocks, const NetworkOptions& options) {
  Sequential model;
  model.add("conv1", unbiased_conv(options.channels, 64, 7, 2));
  model.add("bn1", BatchNorm(64));
  model.add("relu", Relu());
  model.add("maxpool", MaxPool({.window = 3, .stride = 2, .padding = 1}));
  int64_t channels = 64;
  for (int stage = 0; stage < 4; ++stage) {
    Sequential& layer = model.add("layer" + std::to_string(stage + 1), Sequential());
    const int64_t width = 64 << stage;
    for (int block = 0; block < blocks[stage]; ++block) {
      layer.add(Block(channels, width, /*stride=*/stage > 0 && block == 0 ? 2 : 1));
      channels = width * Block::kExpansion;
    }
  }
  model.add("avgpool", GlobalAvgPool());
  add_head(model, "fc", channels, options);
  return model;
}

}  // namespace

Sequential resnet18(const NetworkOptions& options) {
  return resnet<BasicBlock>({2, 2, 2, 2}, options);
}
Sequential resnet34(const NetworkOptions& options) {
  return resnet<BasicBlock>({3, 4, 6, 3}, options);
}
Sequential resnet50(const NetworkOptions& options) {
  return resnet<Bottleneck>({3, 4, 6, 3}, options);
}
Sequential resnet101(const NetworkOptions& options) {
  return resnet<Bottleneck>({3, 4, 23, 3}, options);
}
Sequential resnet152(const NetworkOptions& options) {
  return resnet<Bottleneck>({3, 8, 36, 3}, options);
}

}  // namespace fovea
