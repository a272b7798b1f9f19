// The solution to lab 3.
#include "lab.h"

namespace fovea::labs {

void Momentum::step() {
  velocities_.resize(parameters_.size());
  for (size_t p = 0; p < parameters_.size(); ++p) {
    Variable& parameter = parameters_[p];
    if (!parameter.grad()) continue;
    Tensor weights = parameter.value();
    const std::span<float> values = weights.mutable_values();
    const std::span<const float> gradient = parameter.grad().values();
    std::vector<float>& velocity = velocities_[p];
    velocity.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      velocity[i] = momentum_ * velocity[i] + gradient[i];
      values[i] -= rate_ * velocity[i];
    }
    parameter.clear_grad();  // Or the next backward would add to it.
  }
}

}  // namespace fovea::labs
