#include <fovea_test.h>

#include "lab.h"
#include "tensor/random.h"

using namespace fovea;

void run_test(Test& test) {
  const Shape shape{test.argument(0), test.argument(1), test.argument(2), test.argument(3)};
  const Tensor nhwc = labs::to_channels_last(Random({test.random_bits()}).normal_tensor(shape));
  test.answer("the shape", nhwc.shape());
  test.answer("the memory", nhwc.to_vector());
}
