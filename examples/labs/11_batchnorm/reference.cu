// What the answers are compared with.
#include "lab.h"

void batchnorm_backward(Backward pass) {
  const int count = pass.rows * pass.channels;
  for (int channel = 0; channel < pass.channels; ++channel) {
    const double inverse_deviation = pass.inverse_deviation[channel];
    const auto normalised = [&](int i) {
      return (pass.x[i] - pass.mean[channel]) * inverse_deviation;
    };
    double dbias = 0, dweight = 0;
    for (int i = channel; i < count; i += pass.channels) {
      dbias += pass.dy[i];
      dweight += pass.dy[i] * normalised(i);
    }
    for (int i = channel; i < count; i += pass.channels) {
      const double dy = pass.dy[i] - (dbias + normalised(i) * dweight) / pass.rows;
      pass.dx[i] = static_cast<float>(pass.weight[channel] * inverse_deviation * dy);
    }
    pass.dbias[channel] = static_cast<float>(dbias);
    pass.dweight[channel] = static_cast<float>(dweight);
  }
}
