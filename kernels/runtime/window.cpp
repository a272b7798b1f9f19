#include "kernels/window.h"

#include "tensor/error.h"

namespace fovea::kernels {

int64_t Axis::inputs_reached() const {
  int64_t count = 0;
  for (int64_t in = 0; in < input; ++in) {
    int64_t tap = 0;
    while (tap < taps && output_at(in, tap) < 0) ++tap;
    if (tap < taps) count += 1;
  }
  return count;
}

Axis fit_axis(std::string_view op, Axis axis) {
  if (axis.taps < 1 || axis.stride < 1 || axis.dilation < 1 || axis.padding < 0) {
    fail("{}: window {}, stride {} and dilation {} must be positive, and padding {} not negative",
         op, axis.taps, axis.stride, axis.dilation, axis.padding);
  }
  const int64_t span = (axis.taps - 1) * axis.dilation + 1;
  const int64_t padded = axis.input + 2 * axis.padding;
  if (span > padded) {
    fail("{}: a window of {} does not fit a side of {} with padding {}; the image is too small", op,
         span, axis.input, axis.padding);
  }
  axis.output = (padded - span) / axis.stride + 1;
  return axis;
}

Nhwc image_sizes(std::string_view op, const Shape& shape) {
  if (shape.size() != 4) {
    fail("{}: expected [batch, height, width, channels], but got {}", op, to_string(shape));
  }
  return {shape[0], shape[1], shape[2], shape[3]};
}

}  // namespace fovea::kernels
