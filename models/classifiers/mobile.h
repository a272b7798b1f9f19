// Networks of inverted residual blocks, with timm's names.
#pragma once

#include "models/classifiers/head.h"

namespace fovea {

/// Howard et al., "Searching for MobileNetV3".
Sequential mobilenetv3_large(const NetworkOptions& options = {});
Sequential mobilenetv3_small(const NetworkOptions& options = {});

/// Tan and Le, "EfficientNet". `level` is from 0 for B0 to 4 for B4.
Sequential efficientnet(int level, const NetworkOptions& options = {});

}  // namespace fovea
