#include "kernels/example.h"

#include <limits>

namespace fovea::kernels {

int64_t Example::size(int64_t limit) {
  const int64_t tile_edge = pick({2, 6, 8, 16, 32, 64, 128, 256});
  const int64_t near_edge = tile_edge + integer(-1, 1);
  return near_edge <= limit && integer(0, 3) > 0 ? near_edge : integer(1, limit);
}

Activation Example::activation() {
  return pick({Activation(), Activation::relu(), Activation::leaky_relu(0.2F),
               Activation::of(static_cast<Curve>(number_ % kCurves))});
}

Tensor Example::factor(Shape shape) {
  Tensor tensor = input(std::move(shape));
  for (float& value : tensor.mutable_values()) value = round_to(precision_, value);
  return tensor;
}

Tensor Example::blank(Shape shape) {
  return Tensor::full(std::move(shape), std::numeric_limits<double>::quiet_NaN());
}

Output Example::output(Shape shape) {
  if (coin()) return {input(std::move(shape)), true};
  return {blank(std::move(shape))};
}

}  // namespace fovea::kernels
