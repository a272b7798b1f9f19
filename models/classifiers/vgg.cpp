#include "models/classifiers/vgg.h"

#include <array>

#include "nn/layers.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using StageLengths = std::array<int, 5>;
constexpr StageLengths kVgg16{2, 2, 3, 3, 3};
constexpr StageLengths kVgg19{2, 2, 4, 4, 4};
constexpr std::array<int64_t, 5> kFilters{64, 128, 256, 512, 512};

/// It stops after the convolution named `last`, if there is one.
Sequential features(const StageLengths& lengths, int64_t channels, const std::string& last = "") {
  const ConvOptions options{.padding = 1, .activation = Activation::relu(), .init = Init::He};
  Sequential layers;
  int number = 0;
  for (size_t stage = 0; stage < lengths.size(); ++stage) {
    for (int i = 0; i < lengths[stage]; ++i) {
      layers.add(std::to_string(number), Conv2d(channels, kFilters[stage], 3, options));
      if (last == fmt::format("conv{}_{}", stage + 1, i + 1)) return layers;
      channels = kFilters[stage];
      number += 2;  // In torchvision, the ReLU has a number of its own.
    }
    layers.add(std::to_string(number++), MaxPool());
  }
  if (!last.empty())
    fail("this VGG has no layer '{}': they run from conv1_1 to conv5_{}", last, lengths.back());
  return layers;
}

Sequential vgg(const StageLengths& lengths, const NetworkOptions& options) {
  Sequential model;
  model.add("features", features(lengths, options.channels));
  if (options.head == Head::Transfer) {
    model.add("avgpool", GlobalAvgPool());
    add_head(model, "classifier", 512, options);
    return model;
  }
  model.add("avgpool", AdaptiveAvgPool(7));
  model.add("flatten", Flatten());
  // Braces, so that the layers draw their weights in this order with every compiler.
  model.add("classifier",
            Sequential{Dense(int64_t{512} * 7 * 7, 4096, Init::Glorot), Relu(), Dropout(0.5F),
                       Dense(4096, 4096, Init::Glorot), Relu(), Dropout(0.5F)});
  add_head(model, "classifier.6", 4096, options);
  return model;
}

}  // namespace

Sequential vgg16(const NetworkOptions& options) { return vgg(kVgg16, options); }
Sequential vgg19(const NetworkOptions& options) { return vgg(kVgg19, options); }

Sequential vgg_up_to(std::string_view network, const std::string& layer) {
  if (network != "vgg16" && network != "vgg19")
    fail("the loss needs a vgg16 or a vgg19, not a {}", network);
  const StageLengths& lengths = network == "vgg16" ? kVgg16 : kVgg19;
  return features(lengths, 3, layer.empty() ? fmt::format("conv5_{}", lengths.back()) : layer);
}

}  // namespace fovea
