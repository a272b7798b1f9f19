#include "models/vgg.h"

#include <array>

#include "nn/layers.h"

namespace fovea {
namespace {

using StageLengths = std::array<int, 5>;
constexpr StageLengths kVgg16{2, 2, 3, 3, 3};
constexpr StageLengths kVgg19{2, 2, 4, 4, 4};
constexpr std::array<int64_t, 5> kFilters{64, 128, 256, 512, 512};

Sequential features(const StageLengths& lengths, int64_t channels) {
  const ConvOptions options{.padding = 1, .activation = Activation::relu(), .init = Init::He};
  Sequential layers;
  int number = 0;
  for (size_t stage = 0; stage < lengths.size(); ++stage) {
    for (int i = 0; i < lengths[stage]; ++i) {
      layers.add(std::to_string(number), Conv2d(channels, kFilters[stage], 3, options));
      channels = kFilters[stage];
      number += 2;  // In torchvision, the ReLU has a number of its own.
    }
    layers.add(std::to_string(number++), MaxPool());
  }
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
Sequential vgg19_features() { return features(kVgg19, 3); }

}  // namespace fovea
