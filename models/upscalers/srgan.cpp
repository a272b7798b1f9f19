#include "models/upscalers/srgan.h"

#include "nn/layers.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// It is padded so that, at a stride of 1, the image keeps its size.
Conv2d same_conv(int64_t inputs, int64_t outputs, int64_t window, int64_t stride = 1) {
  return {inputs, outputs, window, {.stride = stride, .padding = window / 2}};
}

/// The shape of each block, and of the trunk that holds them all.
struct Residual : Module {
  Residual(int64_t width, Sequential layers)
      : body(add_module("body", std::move(layers))),
        conv(add_module("conv", same_conv(width, width, 3))),
        bn(add_module("bn", BatchNorm(width))) {}

  Variable forward(const Variable& x) override { return x + bn(conv(body(x))); }

  Sequential& body;
  Conv2d& conv;
  BatchNorm& bn;
};

Sequential doubling(int64_t width) {
  return Sequential(same_conv(width, 4 * width, 3), PixelShuffle(2), PRelu());
}

}  // namespace

Sequential srresnet(int blocks, int64_t width, int64_t scale) {
  if (scale != 2 && scale != 4) fail("SRResNet enlarges by 2 or by 4, not by {}", scale);
  Sequential model;
  model.add("stem", Sequential(same_conv(3, width, 9), PRelu()));
  Sequential trunk;
  for (int block = 0; block < blocks; ++block) {
    trunk.add(Residual(width, Sequential(same_conv(width, width, 3), BatchNorm(width), PRelu())));
  }
  model.add("trunk", Residual(width, std::move(trunk)));
  model.add("up1", doubling(width));
  if (scale == 4) model.add("up2", doubling(width));
  model.add("output", same_conv(width, 3, 9));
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
    features.add(same_conv(channels, filters, 3, stride));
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
