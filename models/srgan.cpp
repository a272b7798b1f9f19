#include "models/srgan.h"

#include "nn/layers.h"

namespace fovea {
namespace {

constexpr int64_t kWidth = 64;

Conv2d conv(int64_t inputs, int64_t outputs, int64_t window, int64_t stride = 1) {
  return {inputs, outputs, window, {.stride = stride, .padding = window / 2}};
}

/// x + batchnorm(conv(body(x))): the shape of each block, and of the trunk that holds them all.
struct Residual : Module {
  explicit Residual(Sequential layers)
      : body(add_module("body", std::move(layers))),
        last_conv(add_module("conv", conv(kWidth, kWidth, 3))),
        last_norm(add_module("bn", BatchNorm(kWidth))) {}

  Variable forward(const Variable& x) override {
    return last_norm.after(last_conv, body(x), /*residual=*/x);
  }

  Sequential& body;
  Conv2d& last_conv;
  BatchNorm& last_norm;
};

Sequential doubling() { return Sequential(conv(kWidth, 4 * kWidth, 3), PixelShuffle(2), PRelu()); }

}  // namespace

Sequential srresnet() {
  Sequential model;
  model.add("stem", Sequential(conv(3, kWidth, 9), PRelu()));
  Sequential blocks;
  for (int block = 0; block < 16; ++block) {
    blocks.add(Residual(Sequential(conv(kWidth, kWidth, 3), BatchNorm(kWidth), PRelu())));
  }
  model.add("trunk", Residual(std::move(blocks)));
  model.add("up1", doubling());
  model.add("up2", doubling());
  model.add("output", conv(kWidth, 3, 9));
  return model;
}

Sequential discriminator(const NetworkOptions& options) {
  constexpr Activation kLeaky = Activation::leaky_relu(0.2F);
  Sequential model;
  model.add("stem", Conv2d(options.channels, 64, 3, {.padding = 1, .activation = kLeaky}));
  Sequential& features = model.add("features", Sequential());
  int64_t channels = 64;
  for (const auto& [filters, stride] :
       {std::pair(64, 2), {128, 1}, {128, 2}, {256, 1}, {256, 2}, {512, 1}, {512, 2}}) {
    features.add(conv(channels, filters, 3, stride));
    features.add(BatchNorm(filters, kLeaky));
    channels = filters;
  }
  model.add("flatten", Flatten());
  model.add("dense", Dense(channels * 6 * 6, 1024));
  model.add("leaky_relu", LeakyRelu(kLeaky.slope));
  add_head(model, "fc", 1024, options);
  return model;
}

}  // namespace fovea
