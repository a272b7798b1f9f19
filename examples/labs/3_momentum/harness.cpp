#include <fovea_test.h>

#include "autograd/ops.h"
#include "lab.h"
#include "tensor/random.h"

using namespace fovea;

// The second parameter is left out of every third step.
void run_test(Test& test) {
  Random random({test.random_bits()});
  const std::vector<Variable> parameters{{random.normal_tensor({4}), true},
                                         {random.normal_tensor({3}), true}};
  labs::Momentum optimizer(parameters, 0.1F, 0.9F);
  for (int step = 1; step <= test.argument(0); ++step) {
    const Variable loss = sum(square(parameters[0]));
    (step % 3 == 0 ? loss : loss + sum(tanh(parameters[1]))).backward();
    optimizer.step();
  }
  test.answer("the weights", concatenate(parameters, 0).value().to_vector());
  test.require(test.argument(1) == 0 || !parameters[0].grad(),
               "it is still there, and the next backward would add to it");
}
