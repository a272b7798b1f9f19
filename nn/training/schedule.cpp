#include "nn/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tensor/error.h"

namespace fovea {
namespace {

double cosine_between(double from, double to, double progress) {
  return to + (from - to) * (1 + std::cos(std::numbers::pi * std::min(progress, 1.0))) / 2;
}

double checked_length(int64_t steps) {
  if (steps < 1) fail("a schedule needs at least one step, not {}", steps);
  return static_cast<double>(steps);
}

}  // namespace

Schedule constant_schedule(double rate) {
  return [=](int64_t /*step*/) { return rate; };
}

Schedule step_schedule(double rate, int64_t period, double factor) {
  return [=, length = checked_length(period)](int64_t step) {
    return rate * std::pow(factor, std::floor(static_cast<double>(step) / length));
  };
}

Schedule cosine_schedule(double rate, int64_t total_steps) {
  return [=, length = checked_length(total_steps)](int64_t step) {
    return cosine_between(rate, 0, static_cast<double>(step) / length);
  };
}

Schedule one_cycle_schedule(double peak, int64_t total_steps) {
  const double last = checked_length(total_steps) - 1;
  const double top = std::max(0.3 * (last + 1) - 1, 1.0);  // Even the shortest run starts low.
  return [=](int64_t step) {
    const auto now = static_cast<double>(step);
    if (now < top) return cosine_between(peak / 25, peak, now / top);
    return cosine_between(peak, peak / 250'000, (now - top) / std::max(last - top, 1.0));
  };
}

Schedule linear_schedule(double peak, int64_t total_steps) {
  return [=, length = checked_length(total_steps)](int64_t step) {
    const auto now = static_cast<double>(step);
    return peak * std::clamp((now + 1) / (0.02 * length), 0.0, std::max(0.0, 1 - now / length));
  };
}

}  // namespace fovea
