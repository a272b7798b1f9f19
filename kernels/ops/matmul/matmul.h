#pragma once

#include "kernels/op.h"

namespace fovea::kernels {

/// A tensor's last two axes, read as they are or transposed. Any axes before them make a batch.
struct Matrix {
  Tensor tensor;
  bool is_transposed = false;

  Matrix transposed() const { return {tensor, !is_transposed}; }
  int64_t rows() const { return tensor.dim(is_transposed ? -1 : -2); }
  int64_t columns() const { return tensor.dim(is_transposed ? -2 : -1); }
  int64_t batch() const { return tensor.size() / (rows() * columns()); }
};

/// A Matrix as a kernel sees it.
template <class T>
struct MatrixView {
  explicit MatrixView(const Matrix& matrix)
      : data(matrix.tensor.data<T>()),
        rows(matrix.rows()),
        columns(matrix.columns()),
        row_stride(matrix.is_transposed ? 1 : columns),
        column_stride(matrix.is_transposed ? rows : 1) {}

  /// Another matrix of the batch.
  FOVEA_HOST_DEVICE MatrixView operator[](int64_t index) const {
    MatrixView other = *this;
    other.data += index * rows * columns;
    return other;
  }

  FOVEA_HOST_DEVICE const T& at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }

  const T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

/// c = a b + bias, for each matrix of a batch. With transposes, it serves all three passes of a
/// dense layer.
struct Matmul {
  static constexpr const char* kName = "matmul";

  Matrix a;
  Matrix b;
  Tensor bias;  ///< Optional; one for each column.
  Output c;

  Operands operands() {
    return {{&a.tensor, &b.tensor, &bias}, {&c.tensor}, {&a.tensor, &b.tensor}, {&c.tensor}};
  }
  void reference() const;
  static Matmul example(Example& draw);
  int64_t flops() const { return 2 * c.tensor.size() * a.columns(); }
};

}  // namespace fovea::kernels
