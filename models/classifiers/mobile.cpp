#include "models/classifiers/mobile.h"

#include <cmath>

#include "models/classifiers/unbiased_conv.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr Activation kRelu = Activation::relu();
constexpr Activation kHardswish = Activation::hardswish();
constexpr Activation kSilu = Activation::silu();

/// The nearest multiple of 8, unless that is over a tenth less.
int64_t rounded_width(double channels) {
  const int64_t nearest = std::max<int64_t>(8, static_cast<int64_t>(channels + 4) / 8 * 8);
  return static_cast<double>(nearest) < 0.9 * channels ? nearest + 8 : nearest;
}

struct Excitation {
  int64_t squeezed = 0;  ///< 0 for a block that has none.
  Activation activation = {};
  Variable (*gate)(const Variable&) = nullptr;
};

/// Weighs each channel by a gate, which a small network works out from the whole image's averages.
struct SqueezeExcite : Module {
  SqueezeExcite(int64_t channels, const Excitation& how)
      : reduce(add_module("conv_reduce",
                          Conv2d(channels, how.squeezed, 1, {.activation = how.activation}))),
        expand(add_module("conv_expand", Conv2d(how.squeezed, channels, 1))),
        gate(how.gate) {}

  Variable forward(const Variable& x) override {
    return x * gate(expand(reduce(mean(x, {1, 2}, /*keep_axes=*/true))));
  }

  Conv2d& reduce;
  Conv2d& expand;
  Variable (*gate)(const Variable&);
};

struct BlockShape {
  int64_t window;
  int64_t expanded;
  int64_t outputs;
  int64_t stride;
  Activation activation;
  bool excites;
};

/// Expand, filter each channel alone, excite, project, and add the input if its shape allows. A
/// network's first blocks do not expand.
class InvertedResidual : public Sequential {
 public:
  InvertedResidual(int64_t inputs, const BlockShape& shape, const Excitation& excitation)
      : adds_input_(shape.stride == 1 && shape.outputs == inputs) {
    const int64_t wide = shape.expanded;
    const bool expands = wide != inputs;
    if (expands) {
      add("conv_pw", unbiased_conv(inputs, wide, 1));
      add("bn1", BatchNorm(wide, shape.activation));
    }
    add("conv_dw", unbiased_conv(wide, wide, shape.window, shape.stride, /*groups=*/wide));
    add(expands ? "bn2" : "bn1", BatchNorm(wide, shape.activation));
    if (shape.excites) add("se", SqueezeExcite(wide, excitation));
    add(expands ? "conv_pwl" : "conv_pw", unbiased_conv(wide, shape.outputs, 1));
    add(expands ? "bn3" : "bn2", BatchNorm(shape.outputs));
  }

 protected:
  Variable forward(const Variable& x) override {
    const Variable y = Sequential::forward(x);
    return adds_input_ ? y + x : y;
  }

 private:
  bool adds_input_;
};

Sequential mobilenetv3(const std::vector<std::vector<BlockShape>>& stages, int64_t features,
                       const NetworkOptions& options) {
  int64_t channels = 16;
  Sequential model;
  model.add("conv_stem", unbiased_conv(options.channels, channels, 3, 2));
  model.add("bn1", BatchNorm(channels, kHardswish));
  Sequential& blocks = model.add("blocks", Sequential());
  for (const std::vector<BlockShape>& shapes : stages) {
    Sequential& stage = blocks.add(Sequential());
    for (const BlockShape& shape : shapes) {
      const int64_t squeezed = rounded_width(static_cast<double>(shape.expanded) / 4);
      stage.add(InvertedResidual(channels, shape, {squeezed, kRelu, hardsigmoid}));
      channels = shape.outputs;
    }
  }
  Sequential& last = blocks.add(Sequential()).add(Sequential());
  last.add("conv", unbiased_conv(channels, 6 * channels, 1));
  last.add("bn1", BatchNorm(6 * channels, kHardswish));
  model.add("global_pool",
            Lambda([](const Variable& x) { return mean(x, {1, 2}, /*keep_axes=*/true); }));
  model.add("conv_head", Conv2d(6 * channels, features, 1, {.activation = kHardswish}));
  model.add("flatten", Lambda([](const Variable& x) { return reshape(x, {0, -1}); }));
  add_head(model, "classifier", features, options);
  return model;
}

}  // namespace

// A row is a block: window, expanded width, outputs, stride, activation, and whether it excites.
// clang-format off
Sequential mobilenetv3_large(const NetworkOptions& options) {
  return mobilenetv3({{{3,  16,  16, 1, kRelu,      false}},
                      {{3,  64,  24, 2, kRelu,      false},
                       {3,  72,  24, 1, kRelu,      false}},
                      {{5,  72,  40, 2, kRelu,      true},
                       {5, 120,  40, 1, kRelu,      true},
                       {5, 120,  40, 1, kRelu,      true}},
                      {{3, 240,  80, 2, kHardswish, false},
                       {3, 200,  80, 1, kHardswish, false},
                       {3, 184,  80, 1, kHardswish, false},
                       {3, 184,  80, 1, kHardswish, false}},
                      {{3, 480, 112, 1, kHardswish, true},
                       {3, 672, 112, 1, kHardswish, true}},
                      {{5, 672, 160, 2, kHardswish, true},
                       {5, 960, 160, 1, kHardswish, true},
                       {5, 960, 160, 1, kHardswish, true}}},
                     /*features=*/1280, options);
}

Sequential mobilenetv3_small(const NetworkOptions& options) {
  return mobilenetv3({{{3,  16, 16, 2, kRelu,      true}},
                      {{3,  72, 24, 2, kRelu,      false},
                       {3,  88, 24, 1, kRelu,      false}},
                      {{5,  96, 40, 2, kHardswish, true},
                       {5, 240, 40, 1, kHardswish, true},
                       {5, 240, 40, 1, kHardswish, true}},
                      {{5, 120, 48, 1, kHardswish, true},
                       {5, 144, 48, 1, kHardswish, true}},
                      {{5, 288, 96, 2, kHardswish, true},
                       {5, 576, 96, 1, kHardswish, true},
                       {5, 576, 96, 1, kHardswish, true}}},
                     /*features=*/1024, options);
}
// clang-format on

Sequential efficientnet(int level, const NetworkOptions& options) {
  struct Stage {
    int64_t window, expansion;
    double outputs;
    int64_t stride;
    double blocks;
  };
  // clang-format off
  constexpr Stage kStagesOfB0[] = {{3, 1,  16, 1, 1},
                                   {3, 6,  24, 2, 2},
                                   {5, 6,  40, 2, 2},
                                   {3, 6,  80, 2, 3},
                                   {5, 6, 112, 1, 3},
                                   {5, 6, 192, 2, 4},
                                   {3, 6, 320, 1, 1}};
  // clang-format on
  constexpr std::pair<double, double> kWidthAndDepth[] = {
      {1, 1}, {1, 1.1}, {1.1, 1.2}, {1.2, 1.4}, {1.4, 1.8}};
  if (level < 0 || level >= std::ssize(kWidthAndDepth)) fail("there is no EfficientNet-B{}", level);
  const auto [width, depth] = kWidthAndDepth[level];

  int64_t channels = rounded_width(32 * width);
  Sequential model;
  model.add("conv_stem", unbiased_conv(options.channels, channels, 3, 2));
  model.add("bn1", BatchNorm(channels, kSilu));
  Sequential& blocks = model.add("blocks", Sequential());
  for (const Stage& plan : kStagesOfB0) {
    Sequential& stage = blocks.add(Sequential());
    for (int block = 0; block < std::ceil(plan.blocks * depth); ++block) {
      const BlockShape shape{plan.window,
                             plan.expansion * channels,
                             rounded_width(plan.outputs * width),
                             block == 0 ? plan.stride : 1,
                             kSilu,
                             /*excites=*/true};
      stage.add(InvertedResidual(channels, shape, {channels / 4, kSilu, sigmoid}));
      channels = shape.outputs;
    }
  }
  const int64_t features = rounded_width(1280 * width);
  model.add("conv_head", unbiased_conv(channels, features, 1));
  model.add("bn2", BatchNorm(features, kSilu));
  model.add("global_pool", GlobalAvgPool());
  add_head(model, "classifier", features, options);
  return model;
}

}  // namespace fovea
