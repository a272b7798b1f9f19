#include <fovea_test.h>

#include <cmath>

#include "lab.h"

void run_test(fovea::Test& test) {
  const int rows = test.argument(0);
  const int channels = test.argument(1);
  const int count = rows * channels;
  const std::vector<float> x = test.random(count, 0, 3);
  std::vector<float> mean(channels), variance(channels), inverse_deviation;
  for (int i = 0; i < count; ++i) mean[i % channels] += x[i] / rows;
  for (int i = 0; i < count; ++i)
    variance[i % channels] += std::pow(x[i] - mean[i % channels], 2.0f) / rows;
  for (const float value : variance) inverse_deviation.push_back(1 / std::sqrt(value + 1e-5f));

  batchnorm_backward({rows, channels, test.input("x", x), test.input("mean", mean),
                      test.input("inverse_deviation", inverse_deviation),
                      test.input("weight", test.random(channels)),
                      test.input("dy", test.random(count)), test.output("dx", count),
                      test.output("dweight", channels), test.output("dbias", channels)});
}
