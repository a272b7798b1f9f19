#include "models/classifiers/resnet.h"

#include <array>

#include "models/classifiers/unbiased_conv.h"

namespace fovea {
namespace {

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

/// `kWidening` and `kGroups` are those of the 3x3 convolution, in a wide ResNet or a ResNeXt.
template <int64_t kWidening = 1, int64_t kGroups = 1>
struct BottleneckOf : Module {
  static constexpr int64_t kExpansion = 4;

  std::string type() const override { return "Bottleneck"; }

  BottleneckOf(int64_t inputs, int64_t width, int64_t stride)
      : conv1(add_module("conv1", unbiased_conv(inputs, kWidening * width, 1))),
        bn1(add_module("bn1", BatchNorm(kWidening * width))),
        conv2(add_module("conv2",
                         unbiased_conv(kWidening * width, kWidening * width, 3, stride, kGroups))),
        bn2(add_module("bn2", BatchNorm(kWidening * width))),
        conv3(add_module("conv3", unbiased_conv(kWidening * width, kExpansion * width, 1))),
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
  return resnet<BottleneckOf<>>({3, 4, 6, 3}, options);
}
Sequential resnet101(const NetworkOptions& options) {
  return resnet<BottleneckOf<>>({3, 4, 23, 3}, options);
}
Sequential resnet152(const NetworkOptions& options) {
  return resnet<BottleneckOf<>>({3, 8, 36, 3}, options);
}
Sequential wide_resnet50(const NetworkOptions& options) {
  return resnet<BottleneckOf<2>>({3, 4, 6, 3}, options);
}
Sequential wide_resnet101(const NetworkOptions& options) {
  return resnet<BottleneckOf<2>>({3, 4, 23, 3}, options);
}
Sequential resnext50(const NetworkOptions& options) {
  return resnet<BottleneckOf<2, 32>>({3, 4, 6, 3}, options);
}
Sequential resnext101(const NetworkOptions& options) {
  return resnet<BottleneckOf<4, 32>>({3, 4, 23, 3}, options);
}

}  // namespace fovea
