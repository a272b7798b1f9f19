#include "models/upscalers/vgg_loss.h"

#include "models/classifiers/vgg.h"
#include "models/files/foreign_weights.h"
#include "models/model_file.h"
#include "models/pretrained.h"
#include "nn/losses.h"
#include "tensor/error.h"

namespace fovea {

VggLoss::VggLoss(const Classifier& vgg, const std::string& layer)
    : layers_(vgg_up_to(vgg.architecture->name, layer)) {
  const std::string last = vgg.architecture->name == "vgg19" ? "conv5_4" : "conv5_3";
  name_ = fmt::format("{} {}", vgg.architecture->name, layer.empty() ? last : layer);
  const NamedTensors trained = vgg.network.part(0).state_dict();
  NamedTensors state = layers_.state_dict();
  for (auto& [name, tensor] : state) tensor = trained.at(name);
  layers_.load_state_dict(state);
  layers_.freeze();

  std::vector<float> scale(3);
  std::vector<float> shift(3);
  for (size_t c = 0; c < 3; ++c) {
    scale[c] = 0.5F / vgg.preprocessing.deviation[c];
    shift[c] = (0.5F - vgg.preprocessing.mean[c]) / vgg.preprocessing.deviation[c];
  }
  scale_ = Tensor::from(scale, {3});
  shift_ = Tensor::from(shift, {3});
}

Variable VggLoss::operator()(const Variable& images, const Tensor& targets) {
  const Variable wanted = features(targets);
  return mse_loss(features(images), wanted);
}

void VggLoss::to(Device device) {
  layers_.to(device);
  scale_ = scale_.to(device);
  shift_ = shift_.to(device);
}

VggLoss load_vgg_loss(const std::string& network, const std::string& layer) {
  if (!hub_repository(network).empty() || !std::filesystem::is_regular_file(network)) {
    try {
      return {load_backbone(network), layer};
    } catch (const Error& error) {
      fail("{}; --loss-network takes vgg19, vgg16 or a file", error.what());
    }
  }
  // A file need not say which it is: only VGG-19 has so many layers.
  const bool is_deeper =
      with_torchvision_names(load_safetensors(network).tensors).contains("features.34.weight");
  return {load_classifier_or_backbone(network, find_architecture(is_deeper ? "vgg19" : "vgg16")),
          layer};
}

}  // namespace fovea
