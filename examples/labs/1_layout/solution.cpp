// The solution to lab 1.
#include "lab.h"

namespace fovea::labs {

Tensor to_channels_last(const Tensor& nchw) {
  Tensor nhwc = Tensor::empty({nchw.dim(0), nchw.dim(2), nchw.dim(3), nchw.dim(1)});
  const std::span<const float> from = nchw.values();
  const std::span<float> to = nhwc.mutable_values();
  const int64_t channels = nchw.dim(1);
  const int64_t pixels = nchw.dim(2) * nchw.dim(3);  // Rows and columns keep their order.
  for (int64_t image = 0; image < nchw.dim(0); ++image) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        to[(image * pixels + pixel) * channels + channel] =
            from[(image * channels + channel) * pixels + pixel];
    }
  }
  return nhwc;
}

}  // namespace fovea::labs
