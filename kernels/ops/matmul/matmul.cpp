#include "kernels/ops/matmul/matmul.h"

#include "kernels/example.h"

namespace fovea::kernels {

void Matmul::reference() const {
  const OutputView<double> out(c);
  for (int64_t row = 0; row < a.batch() * a.rows(); ++row) {
    const MatrixView left = MatrixView<double>(a)[row / a.rows()];
    const MatrixView right = MatrixView<double>(b)[row / a.rows()];
    for (int64_t column = 0; column < right.columns; ++column) {
      double sum = bias ? bias.data<double>()[column] : 0;
      for (int64_t k = 0; k < left.columns; ++k)
        sum += left.at(row % left.rows, k) * right.at(k, column);
      out.store(row * right.columns + column, sum);
    }
  }
}

Matmul Matmul::example(Example& draw) {
  const int64_t batch = draw.number() % 5 == 2 ? 3 : 1;
  const auto matrix = [&](int64_t rows, int64_t columns) {
    return draw.coin() ? Matrix{draw.input({batch, rows, columns})}
                       : Matrix{draw.input({batch, columns, rows}), true};
  };
  const bool is_deep = draw.number() % 4 == 3;
  const int64_t rows = draw.size(is_deep ? 9 : 130);
  const int64_t columns = draw.size(70);
  const int64_t depth = is_deep ? draw.integer(500, 1100) : draw.size(40);
  return {matrix(rows, depth), matrix(depth, columns), draw.optional_input({columns}),
          draw.output({batch, rows, columns})};
}

}  // namespace fovea::kernels
