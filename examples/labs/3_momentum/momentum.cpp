// Lab 3. Gradient descent with momentum, on the CPU:
//
//   velocity = momentum * velocity + gradient, from a velocity of 0
//   weight = weight - rate * velocity
//
// A parameter with no gradient is left alone, and its velocity too. The class is in lab.h.
#include "lab.h"

namespace fovea::labs {

void Momentum::step() {
  for (const Variable& parameter : parameters_) {
    if (!parameter.grad()) continue;
    Tensor weights = parameter.value();  // A handle to the same memory.
    const std::span<float> values = weights.mutable_values();
    const std::span<const float> gradient = parameter.grad().values();
    // Your turn: this forgets the velocity between steps, and something else that a step must do.
    const float velocity = 0;
    for (size_t i = 0; i < values.size(); ++i)
      values[i] -= rate_ * (momentum_ * velocity + gradient[i]);
  }
}

}  // namespace fovea::labs
