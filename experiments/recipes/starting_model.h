// The classifier that `fovea train` starts from, with the preprocessing that suits the data.
#pragma once

#include "experiments/recipes.h"

namespace fovea {

/// The trained model that the options name. It is empty if they ask for fresh weights.
std::optional<Classifier> load_source(const TrainOptions& options);

/// A model that goes on renumbers the data's labels to be its own. A fresh model's mean and
/// deviation are still to be measured. With a `known` preprocessing, the images are not looked at.
Classifier starting_model(const TrainOptions& options, std::optional<Classifier> source,
                          Dataset& data, bool is_of_format_1, const Preprocessing* known = nullptr);

}  // namespace fovea
