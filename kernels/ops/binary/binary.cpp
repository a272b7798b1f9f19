#include "kernels/ops/binary/binary.h"

#include <cmath>

#include "kernels/dispatch.h"
#include "kernels/example.h"

namespace fovea::kernels {

Tensor binary_result(std::string_view op, BinaryKind kind, const Tensor& a, const Tensor& b) {
  const bool is_prelu = kind == BinaryKind::Prelu || kind == BinaryKind::PreluSlope;
  return Tensor::empty(broadcast_shape(op, a.shape(), b.shape()), a.device(),
                       is_prelu ? a.dtype() : common_type(a.dtype(), b.dtype()));
}

Tensor binary(BinaryKind kind, const Tensor& a, const Tensor& b) {
  Tensor y = binary_result(Binary::kName, kind, a, b);
  run(Binary{kind, a, b, {y}});
  return y;
}

StridedWalk Binary::walk() const {
  const Shape& shape = y.tensor.shape();
  return StridedWalk::over(shape, broadcast_strides(a.shape(), shape),
                           broadcast_strides(b.shape(), shape));
}

void Binary::reference() const {
  const StridedWalk places = walk();
  const auto* left = a.data<double>();
  const auto* right = b.data<double>();
  const OutputView<double> out(y);
  for (int64_t i = 0; i < places.count; ++i) {
    const Offsets at = places.offsets(i);
    out.store(i, binary_value(kind, left[at.first], right[at.second]));
  }
}

Binary Binary::example(Example& draw) {
  const auto kind = draw.in_turn<BinaryKind>(kBinaryKinds);
  const Shape full{draw.size(4), draw.size(17),
                   draw.last_axis(draw.number() % 5 == 4 ? 1500 : draw.size(70))};
  const auto operand = [&] {
    Shape shape(full.begin() + draw.pick({0, 0, 0, 1, 2, 3}), full.end());
    for (int64_t& size : shape) size = draw.integer(0, 4) == 0 ? 1 : size;
    Tensor values = draw.input(shape);
    if (kind < BinaryKind::Equal) return values;
    for (float& value : values.mutable_values()) value = std::round(value);
    return values;
  };
  const Tensor a = operand();
  const Tensor b = operand();
  return {kind, a, b, draw.output(broadcast_shape(kName, a.shape(), b.shape()))};
}

}  // namespace fovea::kernels
