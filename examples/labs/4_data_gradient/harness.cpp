#include <fovea_test.h>

#include "lab.h"
#include "tensor/random.h"

using namespace fovea;

void run_test(Test& test) {
  const int window = test.argument(0);
  const int stride = test.argument(1);
  const int padding = test.argument(2);
  const auto outputs = [&](int side) { return (side + 2 * padding - window) / stride + 1; };
  Random random({test.random_bits()});
  const Tensor w = random.normal_tensor({3, window, window, 2});
  const Tensor dy = random.normal_tensor({1, outputs(6), outputs(7), 3});
  const Tensor dx = labs::data_gradient(dy, w, {1, 6, 7, 2}, stride, padding);
  test.answer("dx's shape", dx.shape());
  test.answer("dx", dx.to_vector());
}
