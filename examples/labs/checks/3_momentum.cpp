#include "autograd/ops.h"
#include "examples/labs/checks/verdict.h"
#include "nn/optimizer.h"

namespace fovea::labs {

namespace {

/// The second parameter is left out of every third step.
template <class MakeOptimizer>
Tensor after_steps(int steps, MakeOptimizer make) {
  Random random({1});
  const std::vector<Variable> parameters{{random.normal_tensor({4}), true},
                                         {random.normal_tensor({3}), true}};
  auto optimizer = make(parameters);
  for (int step = 1; step <= steps; ++step) {
    const Variable loss = sum(square(parameters[0]));
    (step % 3 == 0 ? loss : loss + sum(tanh(parameters[1]))).backward();
    optimizer.step();
  }
  return concatenate(parameters, 0).value();
}

}  // namespace

void run_checks() {
  for (const int steps : {1, 2, 7}) {
    check(fmt::format("matches Fovea's sgd after step {}", steps), [&] {
      return difference(
          after_steps(steps, [](const auto& all) { return Momentum(all, 0.1F, 0.9F); }),
          after_steps(steps, [](const auto& all) { return sgd(all, {0.1, 0.9F}); }));
    });
  }
  check("clears the gradient", [] {
    const Variable weight(Tensor::full({1}, 1), /*requires_grad=*/true);
    square(weight).backward();
    Momentum({weight}, 0.1F, 0.9F).step();
    return weight.grad() ? "it is still there, and the next backward would add to it" : "";
  });
}

}  // namespace fovea::labs
