// Lab 2. y = sqrt(a * a + b * b), for two variables of one shape, as a single op. The forward pass
// is written. Write the backward closure; examples/own_op.cpp shows one.
#include "autograd/graph.h"
#include "autograd/ops.h"
#include "lab.h"

namespace fovea::labs {

Variable hypotenuse(const Variable& a, const Variable& b) {
  const Tensor y = sqrt(square(a.detach()) + square(b.detach())).value();
  // Your turn: save what you need, and give each input its gradient.
  auto backward = [](const Tensor& dy, InputGradients& inputs) {
    inputs.add(0, dy);
    inputs.add(1, dy);
  };
  return record({"hypotenuse"}, {a, b}, y, backward);
}

}  // namespace fovea::labs
