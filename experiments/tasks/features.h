#pragma once

#include "experiments/training/recipe.h"
#include "models/classifier.h"

namespace fovea {

/// Runs the backbone once over prepared samples, and adds each one's features, unless they have
/// them already. A frozen backbone gives the same features in every epoch,
/// so the head can train on these.
Samples with_features(Classifier& model, const Samples& samples);

/// Whether its head is one dense layer.
bool has_linear_head(const Classifier& model);

/// Trains a new head on the features. Fine-tuning then starts from what freezing would give, with
/// no wild gradients from the head.
void train_head_first(Classifier& model, const Dataset& data, const Recipe& whole);

}  // namespace fovea
