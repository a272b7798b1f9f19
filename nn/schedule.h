#pragma once

#include <cstdint>
#include <functional>

namespace fovea {

/// The learning rate at a step, counted from 0. Any such function will do.
using Schedule = std::function<double(int64_t step)>;

Schedule constant_schedule(double rate);

/// Multiplies the rate by `factor` every `period` steps.
Schedule step_schedule(double rate, int64_t period, double factor = 0.1);

/// Half a cosine from `rate` down to 0 at `total_steps`.
Schedule cosine_schedule(double rate, int64_t total_steps);

/// The rates of PyTorch's OneCycleLR: up from peak / 25 over 30% of the steps, then down to
/// peak / 250,000, along cosines. Momentum is left as it is.
Schedule one_cycle_schedule(double peak, int64_t total_steps);

/// Up from 0 over the first 2% of the steps, and then down to 0, along straight lines.
Schedule linear_schedule(double peak, int64_t total_steps);

}  // namespace fovea
