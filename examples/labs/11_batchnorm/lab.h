// The arrays of lab 11, which are all on the device.
#pragma once

struct Backward {
  int rows, channels;

  // From the forward pass. x is [row][channel], and the others have a value for each channel.
  const float* x;
  const float* mean;
  const float* inverse_deviation;
  const float* weight;

  const float* dy;  // [row][channel]

  // To be written. dx is [row][channel], and the others have a value for each channel.
  float* dx;
  float* dweight;
  float* dbias;
};

void batchnorm_backward(Backward pass);
