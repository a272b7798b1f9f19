#pragma once

#include <functional>

#include "autograd/variable.h"

namespace fovea {

struct LbfgsOptions {
  /// penalty / 2 * |x|^2 is added to the loss. It must be above 0.
  double penalty;
  int64_t most_steps = 500;
  /// Gets the point after each step, and the step's length as a multiple of the proposed one.
  std::function<void(const Tensor& x, double length)> after_step = nullptr;
};

/// Minimises a smooth, convex loss of one tensor on the CPU, by Liu and Nocedal's L-BFGS. It learns
/// the loss's curvature from the last few gradients, and so needs no learning rate and far fewer
/// steps than Adam, but the loss must be the same at every call: all of the data, with no dropout.
Tensor minimise_lbfgs(const std::function<Variable(const Variable&)>& loss, const Tensor& start,
                      const LbfgsOptions& options);

}  // namespace fovea
