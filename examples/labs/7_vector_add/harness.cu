#include <fovea_test.h>

void add(const float* a, const float* b, float* sum, int count);

void run_test(fovea::Test& test) {
  const int count = test.argument(0);
  const float* a = test.input("a", test.random(count));
  const float* b = test.input("b", test.random(count));
  add(a, b, test.output("sum", count), count);
}
