// The two networks of Ledig et al., "Photo-Realistic Single Image Super-Resolution Using a
// Generative Adversarial Network".
#pragma once

#include "models/classifiers/head.h"

namespace fovea {

/// The generator. It takes RGB from 0 to 1, of any size, and gives `scale` (2 or 4) times the
/// height and width, with -1 for black and 1 for white.
Sequential srresnet(int blocks = 16, int64_t width = 64, int64_t scale = 4);

/// Changes a fresh generator's weights so that it interpolates linearly, with its other channels
/// turned down. Training then starts at the details, and not at learning to copy a picture.
void start_as_interpolation(const Sequential& generator);

/// Logits for 96x96 images. SRGAN has one, which is high for a real photo.
Sequential discriminator(const NetworkOptions& options = {.classes = 1});

}  // namespace fovea
