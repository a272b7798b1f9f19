// What the answers are compared with.
#include <cmath>

void measure_errors(const float* prediction, const float* target, int count, float* squares,
                    float* largest) {
  double sum = 0;
  *largest = 0;
  for (int i = 0; i < count; ++i) {
    const float error = std::fabs(prediction[i] - target[i]);
    sum += error * error;
    *largest = std::fmax(*largest, error);
  }
  *squares = static_cast<float>(sum);
}
