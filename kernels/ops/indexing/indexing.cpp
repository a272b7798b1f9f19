#include "kernels/ops/indexing/indexing.h"

#include "kernels/example.h"

namespace fovea::kernels {

void ArgMax::reference() const {
  const int64_t length = x.dim(1);
  const int64_t inner = x.dim(2);
  for (int64_t i = 0; i < positions.size(); ++i) {
    positions.data<int32_t>()[i] =
        of_column(x.data<double>() + i / inner * length * inner + i % inner, length, inner);
  }
}

void Gather::reference() const {
  const PositionView<double> view(*this);
  for (int64_t o = 0; o < view.outer; ++o) {
    for (int64_t i = 0; i < view.inner; ++i) {
      if (is_gradient) view.scatter(o, i);
      for (int64_t k = 0; k < view.count && !is_gradient; ++k) view.gather(o, k, i);
    }
  }
}

ArgMax ArgMax::example(Example& draw) {
  Tensor x = draw.input({draw.size(5), draw.size(40), draw.size(40)});
  for (float& value : x.mutable_values())  // Rounding makes ties.
    value = value > 2.5F ? NAN : std::round(value * 2);
  return {x, Tensor::full({x.dim(0), x.dim(2)}, -1, Device::Cpu, DType::I32)};
}

Gather Gather::example(Example& draw) {
  const Shape x{draw.size(5), draw.size(20), draw.size(40)};
  const Shape y{x[0], draw.size(20), x[2]};
  const double reach = static_cast<double>(x[1]) + (draw.number() % 5 == 4 ? 2 : 0);
  const Tensor positions =
      draw.uniform_tensor(draw.number() % 4 < 2 ? y : Shape{y[1]}, -reach, reach).to(DType::I32);
  if (draw.number() % 2 == 1) return {true, draw.input(y), positions, draw.output(x)};
  return {false, draw.input(x), positions, draw.output(y)};
}

}  // namespace fovea::kernels
