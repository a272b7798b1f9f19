#pragma once

#include "models/classifiers/head.h"

namespace fovea {

/// Szegedy et al., "Rethinking the Inception Architecture for Computer Vision", with torchvision's
/// names and without the auxiliary head.
Sequential inception_v3(const NetworkOptions& options = {});

/// Chollet, "Xception: Deep Learning with Depthwise Separable Convolutions", with timm's names.
Sequential xception(const NetworkOptions& options = {});

}  // namespace fovea
