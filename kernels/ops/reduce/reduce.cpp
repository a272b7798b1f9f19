#include "kernels/ops/reduce/reduce.h"

#include <cmath>
#include <utility>

#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/example.h"
#include "kernels/ops/binary/binary.h"

namespace fovea::kernels {

namespace {

void reduce_axes(ReduceKind kind, const Tensor& x, const Tensor& factor, const Output& y,
                 double scale) {
  Shape target = y.tensor.shape();
  target.insert(target.begin(), x.rank() - target.size(), 1);
  Shape shape = x.shape();

  // One launch reduces the first run of adjacent axes; any later runs follow by recursion.
  int64_t matrices = 1;
  int64_t rows = 1;
  size_t axis = 0;
  for (; shape[axis] == target[axis]; ++axis) matrices *= shape[axis];
  for (; axis < shape.size() && target[axis] == 1; ++axis) rows *= std::exchange(shape[axis], 1);
  const Tensor view = x.reshape({matrices, rows, -1});
  const Tensor factors = factor ? factor.reshape(view.shape()) : Tensor();
  if (shape == target) return run(Reduce{kind, scale, view, y, factors});

  const Tensor partly_reduced = Tensor::empty(shape, x.device(), at_least_32_bits(x.dtype()));
  run(Reduce{kind, 1, view, {partly_reduced}, factors});
  reduce_to(kind, partly_reduced, y, scale);
}

}  // namespace

void reduce_to(ReduceKind kind, const Tensor& x, const Output& y, double scale) {
  if (x.size() == y.tensor.size()) return broadcast(x.reshape(y.tensor.shape()), y, scale);
  reduce_axes(kind, x, {}, y, scale);
}

void sum_products_to(const Tensor& a, const Tensor& b, const Output& y) {
  if (a.shape() == y.tensor.shape()) return run(Binary{BinaryKind::Multiply, a, b, y});
  if (a.shape() == b.shape() && a.dtype() == b.dtype() && a.size() > y.tensor.size())
    return reduce_axes(ReduceKind::Sum, a, b, y, 1);
  reduce_to(ReduceKind::Sum, binary(BinaryKind::Multiply, a, b), y);
}

void Reduce::reference() const {
  const int64_t rows = x.dim(1);
  const int64_t columns = x.dim(2);
  const OutputView<double> out(y);
  for (int64_t i = 0; i < y.tensor.size(); ++i) {
    const auto term = [&](int64_t row) {
      const int64_t at = (i / columns * rows + row) * columns + i % columns;
      return x.data<double>()[at] * (factor ? factor.data<double>()[at] : 1);
    };
    double result = term(0);
    for (int64_t row = 1; row < rows; ++row) {
      const double value = term(row);
      if (kind == ReduceKind::Sum) result += value;
      if (kind == ReduceKind::Max && (value > result || std::isnan(value))) result = value;
    }
    out.store(i, result * scale);
  }
}

Reduce Reduce::example(Example& draw) {
  const bool is_long = draw.number() % 3 == 0;  // Long enough to be cut into slices.
  const int64_t matrices = draw.integer(1, 3);
  const int64_t columns =
      is_long ? draw.pick({1, 3, 20}) : draw.pick<int64_t>({1, draw.size(130), draw.size(130)});
  const int64_t rows = is_long ? draw.integer(17'000, 35'000) / columns : draw.size(70);
  return {draw.in_turn<ReduceKind>(2), 0.25,
          draw.normal_tensor({matrices, rows, columns}, draw.pick({-5, 1})),
          draw.output({matrices, columns}),
          draw.number() % 4 == 2 ? draw.normal_tensor({matrices, rows, columns}, 1) : Tensor()};
}

}  // namespace fovea::kernels
