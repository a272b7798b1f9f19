#include <fovea_test.h>

void multiply(const float* a, const float* b, float* c, int rows, int columns, int depth);

void run_test(fovea::Test& test) {
  const int rows = test.argument(0);
  const int columns = test.argument(1);
  const int depth = test.argument(2);
  const float* a = test.input("a", test.random(rows * depth));
  const float* b = test.input("b", test.random(depth * columns));
  multiply(a, b, test.output("c", rows * columns), rows, columns, depth);
}
