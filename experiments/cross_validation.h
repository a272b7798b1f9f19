// Judging on the training images, each by a model that was trained without it.
#pragma once

#include "data/dataset.h"
#include "experiments/score.h"

namespace fovea {

constexpr int kUsualFolds = 5;

struct CrossValidation {
  /// The images that the score is of, in its order.
  Samples samples(const Samples& train) const;

  NamedTensors state() const;
  static CrossValidation from_state(const NamedTensors& state);

  int64_t folds = 0;
  std::vector<int64_t> rows = {};  ///< Positions among the training images.
  Score score = {};
};

/// The training images of each fold, in rising order. Those that a model has `seen` are in none,
/// and nor is the only picture of a class, which nothing could get right once it was held out.
std::vector<std::vector<int64_t>> rows_of_folds(Dataset& data, int folds, uint64_t seed,
                                                const std::vector<Signature>& seen = {});

}  // namespace fovea
