#pragma once

#include "models/classifier.h"

namespace fovea {

/// Ronneberger et al.'s U-Net, with a copy of any classifier's backbone as its encoder. It gives
/// [batch, height, width, classes] logits. Given a U-Net, it replaces only the last layer.
Classifier unet_on(const Classifier& backbone, std::vector<std::string> classes,
                   const MaskCoding& coding = {});

/// The part of a U-Net that was the backbone.
Module& encoder_of(const Classifier& unet);

}  // namespace fovea
