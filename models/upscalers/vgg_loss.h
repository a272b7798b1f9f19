#pragma once

#include "autograd/ops.h"
#include "models/classifier.h"

namespace fovea {

/// The mean squared difference of a frozen VGG's features, which grows with what a person would
/// notice more than a difference of pixels does.
class VggLoss {
 public:
  /// `layer` is such as "conv2_2", and is taken after its ReLU. Empty means the last.
  VggLoss(const Classifier& vgg, const std::string& layer);

  /// Both are from -1 to 1.
  Variable operator()(const Variable& images, const Tensor& targets);

  Sequential& network() { return layers_; }
  /// Such as "vgg19 conv5_4".
  const std::string& name() const { return name_; }
  void to(Device device);

 private:
  Variable features(const Variable& images) { return layers_(images * scale_ + shift_); }

  Sequential layers_;
  std::string name_;
  Tensor scale_;
  Tensor shift_;
};

/// `network` is "vgg19" or "vgg16" for their trained weights, "hf:ORG/NAME", or a file of either.
VggLoss load_vgg_loss(const std::string& network, const std::string& layer);

}  // namespace fovea
