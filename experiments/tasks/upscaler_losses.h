#pragma once

#include <optional>
#include "models/upscalers/vgg_loss.h"

namespace fovea {

/// The mean squared error that repeats every four pixels, over squares of up to 32. Pixel shuffles
/// make such a grid easily, and the VGG loss rewards it as texture. Real texture averages out.
Variable grid_loss(const Variable& made, const Tensor& real);

/// The generator's loss is the sum of these terms, each with its weight. Images are from -1 to 1.
struct UpscalerLosses {
  /// With a discriminator, its verdict counts, but its own weights get no gradient.
  Variable of_generator(const Variable& made, const Tensor& real);

  /// It should call the real images real, and the made ones not.
  Variable of_discriminator(const Tensor& made, const Tensor& real);

  /// Such as "10 MSE + vgg19 conv5_4".
  std::string describe() const;

  float mse_weight = 1;
  float l1_weight = 0;
  float grid_weight = 0;
  std::optional<VggLoss> vgg = {};
  std::optional<Sequential> discriminator = {};
  float adversarial_weight = 0;
};

}  // namespace fovea
