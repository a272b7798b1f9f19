// Lab 1. PyTorch keeps images as [batch, channels, height, width], and Fovea as [batch, height,
// width, channels]. Convert the first to the second, with loops and your own index arithmetic.
// A reshape is not enough: it changes the shape, and leaves the memory as it is.
#include "lab.h"

namespace fovea::labs {

Tensor to_channels_last(const Tensor& nchw) {
  Tensor nhwc = Tensor::empty({nchw.dim(0), nchw.dim(2), nchw.dim(3), nchw.dim(1)});
  const std::span<const float> from = nchw.values();
  const std::span<float> to = nhwc.mutable_values();
  // Your turn: put each value where it belongs.
  for (size_t i = 0; i < from.size(); ++i) to[i] = from[i];
  return nhwc;
}

}  // namespace fovea::labs
