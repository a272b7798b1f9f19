#include <fovea_test.h>

void transpose(const float* in, float* out, int rows, int columns);

void run_test(fovea::Test& test) {
  const int rows = test.argument(0);
  const int columns = test.argument(1);
  const float* in = test.input("in", test.random(rows * columns));
  transpose(in, test.output("out", rows * columns), rows, columns);
}
