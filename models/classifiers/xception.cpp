#include <fmt/format.h>

#include "models/classifiers/inception.h"
#include "models/classifiers/unbiased_conv.h"

namespace fovea {
namespace {

/// A 3x3 filter for each channel, and then a 1x1 convolution that mixes the channels.
Sequential separable_conv(int64_t inputs, int64_t outputs) {
  Sequential pair;
  pair.add("conv1", unbiased_conv(inputs, inputs, 3, 1, /*groups=*/inputs));
  pair.add("pointwise", unbiased_conv(inputs, outputs, 1));
  return pair;
}

/// A separable convolution from each width to the next. A block that widens also halves the size.
class XceptionBlock : public Module {
 public:
  explicit XceptionBlock(const std::vector<int64_t>& widths, bool starts_with_relu = true) {
    if (widths.front() != widths.back()) {
      skip_ = &add_module("skip", unbiased_conv(widths.front(), widths.back(), 1, 2));
      skip_norm_ = &add_module("skipbn", BatchNorm(widths.back()));
    }
    body_ = &add_module("rep", Sequential());
    for (size_t i = 1; i < widths.size(); ++i) {
      if (i > 1 || starts_with_relu) body_->add(Relu());
      body_->add(separable_conv(widths[i - 1], widths[i]));
      body_->add(BatchNorm(widths[i]));
    }
    if (skip_ != nullptr) body_->add(MaxPool({.window = 3, .stride = 2, .padding = 1}));
  }

 protected:
  Variable forward(const Variable& x) override {
    const Variable y = (*body_)(x);
    return y + (skip_ != nullptr ? (*skip_norm_)((*skip_)(x)) : x);
  }

 private:
  Sequential* body_;
  Conv2d* skip_ = nullptr;
  BatchNorm* skip_norm_ = nullptr;
};

}  // namespace

Sequential xception(const NetworkOptions& options) {
  Sequential model;
  // The entry flow.
  model.add("conv1",
            Conv2d(options.channels, 32, 3, {.stride = 2, .bias = false, .init = Init::He}));
  model.add("bn1", BatchNorm(32, Activation::relu()));
  model.add("conv2", Conv2d(32, 64, 3, {.bias = false, .init = Init::He}));
  model.add("bn2", BatchNorm(64, Activation::relu()));
  model.add("block1", XceptionBlock({64, 128, 128}, /*starts_with_relu=*/false));
  model.add("block2", XceptionBlock({128, 256, 256}));
  model.add("block3", XceptionBlock({256, 728, 728}));
  // The middle flow.
  for (int block = 4; block <= 11; ++block)
    model.add(fmt::format("block{}", block), XceptionBlock({728, 728, 728, 728}));
  // The exit flow.
  model.add("block12", XceptionBlock({728, 728, 1024}));
  model.add("conv3", separable_conv(1024, 1536));
  model.add("bn3", BatchNorm(1536, Activation::relu()));
  model.add("conv4", separable_conv(1536, 2048));
  model.add("bn4", BatchNorm(2048, Activation::relu()));
  model.add("global_pool", GlobalAvgPool());
  add_head(model, "fc", 2048, options);
  return model;
}

}  // namespace fovea
