#pragma once

#include "models/classifier.h"

namespace fovea {

/// Runs the backbone once over prepared samples, and keeps each one's features in place of its
/// image. A frozen backbone gives the same features in every epoch, so the head can train on these.
Samples with_features(Classifier& model, const Samples& samples);

}  // namespace fovea
