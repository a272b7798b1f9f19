// The geometry of a sliding window, shared by convolution and pooling.
#pragma once

#include <string_view>

#include "kernels/op.h"

namespace fovea {

/// A height and a width. One number stands for both.
struct Size2 {
  constexpr Size2(int64_t both) : height(both), width(both) {}
  constexpr Size2(int64_t height, int64_t width) : height(height), width(width) {}

  bool operator==(const Size2&) const = default;

  int64_t height;
  int64_t width;
};

namespace kernels {

/// A window's walk along the height or the width.
struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  /// The input position under a tap. It may lie in the padding.
  FOVEA_HOST_DEVICE int64_t input_at(int64_t out, int64_t tap) const {
    return out * stride + tap * dilation - padding;
  }
  FOVEA_HOST_DEVICE bool inside(int64_t in) const { return in >= 0 && in < input; }

  /// How many input positions lie under some tap. A stride may pass over others.
  int64_t inputs_reached() const;

  /// The output whose tap lies on an input position, or -1 if there is none.
  FOVEA_HOST_DEVICE int64_t output_at(int64_t in, int64_t tap) const {
    const int64_t start = in + padding - tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < output ? start / stride : -1;
  }
};

/// Works out `output`, rounding down. Throws, naming the op, if the window does not fit.
Axis fit_axis(std::string_view op, Axis axis);

/// A position in an NHWC tensor.
struct Position {
  int64_t image;
  int64_t row;
  int64_t column;
  int64_t channel;
};

/// The sizes of an NHWC tensor.
struct Nhwc {
  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t channels;

  Shape shape() const { return {batch, height, width, channels}; }
  FOVEA_HOST_DEVICE int64_t size() const { return batch * height * width * channels; }

  FOVEA_HOST_DEVICE int64_t index(int64_t image, int64_t row, int64_t column,
                                  int64_t channel) const {
    return ((image * height + row) * width + column) * channels + channel;
  }
  FOVEA_HOST_DEVICE Position position(int64_t index) const {
    const int64_t pixel = index / channels;
    return {pixel / (width * height), pixel / width % height, pixel % width, index % channels};
  }
};

/// Throws, naming the op, unless the shape has four axes.
Nhwc image_sizes(std::string_view op, const Shape& shape);

}  // namespace kernels
}  // namespace fovea
