#include "models/classifiers/small_cnns.h"

#include "nn/layers.h"

namespace fovea {
namespace {

Sequential stage(int units, int64_t inputs, int64_t filters) {
  Sequential stage;
  for (int unit = 0; unit < units; ++unit) {
    const int64_t channels = unit == 0 ? inputs : filters;
    const std::string prefix = std::to_string(unit) + ".";
    stage.add(prefix + "norm", BatchNorm(channels, Activation::relu()));
    stage.add(prefix + "conv", Conv2d(channels, filters, 3, {.padding = 1, .init = Init::Glorot}));
  }
  return stage;
}

Sequential three_stages(int units, const NetworkOptions& options) {
  Sequential model;
  model.add("stage1", stage(units, options.channels, 32));
  model.add("pool1", MaxPool());
  model.add("stage2", stage(units, 32, 64));
  model.add("pool2", MaxPool());
  model.add("stage3", stage(units, 64, 128));
  model.add("dropout", Dropout(0.2F));
  model.add("average", GlobalAvgPool());
  add_head(model, "fc", 128, options, Init::Glorot);
  return model;
}

}  // namespace

Sequential cnn9(const NetworkOptions& options) { return three_stages(3, options); }
Sequential cnn18(const NetworkOptions& options) { return three_stages(6, options); }

Sequential dog_cnn(const NetworkOptions& options) {
  const ConvOptions with_relu{.activation = Activation::relu(), .init = Init::Glorot};
  Sequential model;
  model.add("conv1", Conv2d(options.channels, 16, 2, with_relu));
  model.add("pool1", MaxPool());
  model.add("conv2", Conv2d(16, 32, 2, with_relu));
  model.add("pool2", MaxPool());
  model.add("conv3", Conv2d(32, 64, 2, with_relu));
  model.add("pool3", MaxPool());
  model.add("average", GlobalAvgPool());
  add_head(model, "fc", 64, options, Init::Glorot);
  return model;
}

}  // namespace fovea
