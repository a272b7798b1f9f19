#pragma once

#include "models/classifier.h"

namespace fovea {

/// Runs the backbone once over prepared samples, and adds each one's features, unless they have
/// them already. A frozen backbone gives the same features in every epoch,
/// so the head can train on these.
Samples with_features(Classifier& model, const Samples& samples);

/// Trains a new head on the features. Fine-tuning then starts from what freezing would give, with
/// no wild gradients from the head.
void train_head_first(Classifier& model, const Samples& samples, uint64_t seed);

}  // namespace fovea
