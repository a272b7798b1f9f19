// The solution to lab 2.
#include "autograd/graph.h"
#include "autograd/ops.h"
#include "lab.h"

namespace fovea::labs {

Variable hypotenuse(const Variable& a, const Variable& b) {
  const Tensor y = sqrt(square(a.detach()) + square(b.detach())).value();
  auto backward = [a = Saved(a), b = Saved(b), y = Saved(y)](const Tensor& dy,
                                                             InputGradients& inputs) {
    const Variable scale = Variable(dy) / y.get();
    if (inputs.wanted(0)) inputs.add(0, (scale * a.get()).value());
    if (inputs.wanted(1)) inputs.add(1, (scale * b.get()).value());
  };
  return record({"hypotenuse"}, {a, b}, y, backward);
}

}  // namespace fovea::labs
