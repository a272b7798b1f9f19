// Smith's learning-rate range test: a short run whose rate rises until the loss blows up.
#pragma once

#include "experiments/classifier_run.h"
#include "experiments/report/line_chart.h"

namespace fovea {

struct RateSweep {
  LineChart chart() const;

  std::vector<double> rates;
  std::vector<double> losses;  ///< Smoothed over neighbouring steps.
  /// A tenth of the rate at which the loss was lowest, or the rate at which it had made most of its
  /// fall, whichever is less. It is empty if the loss never fell.
  std::optional<double> suggestion;
};

/// With the recipe's optimiser, batch and augmentation. It ruins the model's weights.
RateSweep find_learning_rate(Classifier& model, const Dataset& data, Recipe recipe);

}  // namespace fovea
