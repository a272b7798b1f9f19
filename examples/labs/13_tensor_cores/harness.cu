#include <cuda_fp16.h>
#include <fovea_test.h>

void dense(const half* x, const half* w, float* y, int rows, int columns, int depth);

static std::vector<half> random_halves(fovea::Test& test, int count) {
  std::vector<half> values;
  for (const float value : test.random(count)) values.push_back(__float2half(value));
  return values;
}

void run_test(fovea::Test& test) {
  const int rows = test.argument(0);
  const int columns = test.argument(1);
  const int depth = test.argument(2);
  const half* x = test.input("x", random_halves(test, rows * depth));
  const half* w = test.input("w", random_halves(test, columns * depth));
  dense(x, w, test.output("y", rows * columns), rows, columns, depth);
}
