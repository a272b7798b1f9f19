#include <fovea_test.h>

void measure_errors(const float* prediction, const float* target, int count, float* squares,
                    float* largest);

void run_test(fovea::Test& test) {
  const int count = test.argument(0);
  std::vector<float> predictions = test.random(count);
  // One error stands out, and is negative, so that a maximum without fabsf() misses it.
  predictions.at(test.argument(1)) -= 10;
  const float* prediction = test.input("prediction", predictions);
  const float* target = test.input("target", test.random(count));
  float* squares = test.output("squares", 1);
  float* largest = test.output("largest", 1);
  measure_errors(prediction, target, count, squares, largest);
}
