#include "models/classifiers/small_cnns.h"

#include <numbers>

#include "nn/layers.h"
#include "nn/whitening.h"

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

Sequential airbench_group(int64_t inputs, int64_t filters) {
  const ConvOptions conv{.padding = 1, .bias = false, .init = Init::Identity};
  // A run has only 200 steps, so the statistics must follow the weights closely.
  const auto norm = [=] {
    return BatchNorm(filters, Activation::gelu(), /*momentum=*/0.4F, /*epsilon=*/1e-5F,
                     /*learns_scale=*/false);
  };
  Sequential group;
  group.add("conv1", Conv2d(inputs, filters, 3, conv));
  group.add("pool", MaxPool());
  group.add("norm1", norm());
  group.add("conv2", Conv2d(filters, filters, 3, conv));
  group.add("norm2", norm());
  return group;
}

/// The paper's has weights of variance 1, and divides its logits by the number of features. This is
/// the same function, with that factor in the weights.
Dense airbench_head(int64_t features, int64_t classes) {
  Dense head(features, classes, Init::Torch, /*has_bias=*/false);
  const double bound = std::numbers::sqrt3 / static_cast<double>(features);
  Tensor(head.weight.value())
      .copy_from(module_random().uniform_tensor({classes, features}, -bound, bound));
  return head;
}

}  // namespace

Sequential airbench(const NetworkOptions& options) {
  Sequential model;
  const int64_t whitened = model.add("whiten", Whitening(options.channels)).outputs();
  model.add("gelu", Activate(Activation::gelu()));
  model.add("group1", airbench_group(whitened, 64));
  model.add("group2", airbench_group(64, 256));
  model.add("group3", airbench_group(256, 256));
  model.add("max", GlobalMaxPool());
  if (options.head == Head::Linear) {
    model.add("fc", airbench_head(256, options.classes));
  } else {
    add_head(model, "fc", 256, options);
  }
  return model;
}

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
