#include "models/unet.h"

#include "models/classifiers/unbiased_conv.h"
#include "models/graphs/graph_module.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Enlarges a coarse map, joins the encoder's map of the next size to it, and mixes the two.
struct DecoderBlock : Module {
  DecoderBlock(int64_t inputs, int64_t width)
      : conv1(add_module("conv1", unbiased_conv(inputs, width, 3))),
        bn1(add_module("bn1", BatchNorm(width))),
        conv2(add_module("conv2", unbiased_conv(width, width, 3))),
        bn2(add_module("bn2", BatchNorm(width))) {}

  Variables forward_many(const Variables& inputs) override {
    const Variable& coarse = inputs[0];
    const Variable& skip = inputs[1];
    const bool is_double = skip.dim(1) == 2 * coarse.dim(1) && skip.dim(2) == 2 * coarse.dim(2);
    const Variable enlarged =
        is_double ? upsample(coarse, 2) : interpolate(coarse, {skip.dim(1), skip.dim(2)});
    const Variable y = relu(bn1(conv1(concatenate({enlarged, skip}, 3))));
    return {relu(bn2(conv2(y)))};
  }

  Conv2d& conv1;
  BatchNorm& bn1;
  Conv2d& conv2;
  BatchNorm& bn2;
};

constexpr int64_t kFinestWidth = 16;
constexpr int64_t kCoarsestWidth = 256;

struct UNet : Module {
  /// `maps` are the shapes of the encoder's outputs, largest first.
  UNet(std::unique_ptr<Module> backbone, const std::vector<Shape>& maps)
      : encoder(adopt("encoder", std::move(backbone))) {
    int64_t channels = maps.back().back();
    for (size_t level = maps.size() - 1; level-- > 0;) {
      const int64_t width = std::min(kFinestWidth << level, kCoarsestWidth);
      decoder.push_back(&add_module("up" + std::to_string(level),
                                    DecoderBlock(channels + maps[level].back(), width)));
      channels = width;
    }
  }

  Variable forward(const Variable& x) override {
    const Variables maps = encoder.call({x});
    Variable y = maps.back();
    for (size_t i = 0; i < decoder.size(); ++i) y = (*decoder[i])(y, maps[maps.size() - 2 - i]);
    // A backbone with no padding has lost a margin even in its largest map.
    if (y.dim(1) == x.dim(1) && y.dim(2) == x.dim(2)) return y;
    return interpolate(y, {x.dim(1), x.dim(2)}, Interpolation::Bilinear);
  }

  Module& encoder;
  std::vector<DecoderBlock*> decoder;
};

Sequential unet_network(const Classifier& source, int64_t classes) {
  NetworkDescription description = describe_network(const_cast<Sequential&>(source.network),
                                                    {source.preprocessing.batch_shape(1)});
  const NamedTensors tensors = source.network.state_dict();
  if (source.targets.task == TaskKind::Segmentation) {
    const int64_t features = remove_head(description).back();
    Sequential network = build_sequential(description, tensors);
    network.add("head", Conv2d(features, classes, 1));
    return network;
  }
  const std::vector<Shape> maps = expose_feature_maps(description);
  Sequential network;
  network.add("unet", UNet(build_network(description, tensors), maps));
  network.add("head", Conv2d(kFinestWidth, classes, 1));
  return network;
}

}  // namespace

Classifier unet_on(const Classifier& backbone, std::vector<std::string> classes,
                   const MaskCoding& coding) {
  const std::string name(backbone.architecture->name);
  try {
    Sequential network = unet_network(backbone, std::ssize(classes));
    Classifier model(name.starts_with("unet-") ? name : "unet-" + name, std::move(network),
                     std::move(classes), backbone.preprocessing);
    model.targets = {.task = TaskKind::Segmentation, .masks = coding};
    model.trained_on = backbone.trained_on;
    for (Signature& picture : model.trained_on) picture.label = 0;
    return model;
  } catch (const Error& error) {
    fail("cannot build a U-Net on {}: {}", name, error.what());
  }
}

Module& encoder_of(const Classifier& unet) { return unet.network.find("unet.encoder"); }

}  // namespace fovea
