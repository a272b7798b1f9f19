// A linear head on a frozen backbone's features, which is known as a linear probe. Its loss is
// convex, so it is solved for, and held-out images choose how strongly it is regularised.
#pragma once

#include "experiments/classifier_run.h"

namespace fovea {

struct Probe {
  Tensor weight;
  Tensor bias;
  double penalty;  ///< On the squared weights, for features that are scaled to a mean norm of 1.
  std::vector<EpochResult> steps;  ///< Of the solver. Each is a pass over all the training images.
  CrossValidation cross_validation;

  void copy_to(const Module& head) const;
};

enum class Judge : uint8_t { Nothing, EveryImage };

/// The training and validation samples must have their features. Images that the backbone has
/// `seen` are never judged. With Judge::Nothing it does only what the head needs.
Probe solve_probe(const Dataset& features, const Recipe& recipe, const std::vector<Signature>& seen,
                  Judge judge);

}  // namespace fovea
