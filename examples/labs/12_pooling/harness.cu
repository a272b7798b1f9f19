#include <fovea_test.h>

#include "lab.h"

void run_test(fovea::Test& test) {
  const bool is_backward = test.argument(0) == 1;
  const Pool pool{test.argument(1), test.argument(2), test.argument(3),
                  test.argument(4), test.argument(5), test.argument(6)};
  if (is_backward) {
    const float* dy = test.input("dy", test.random(pool.outputs()));
    pool_backward(pool, dy, test.output("dx", pool.inputs()));
  } else {
    const float* x = test.input("x", test.random(pool.inputs()));
    pool_forward(pool, x, test.output("y", pool.outputs()));
  }
}
