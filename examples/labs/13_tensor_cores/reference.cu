// What the answers are compared with.
#include <cuda_fp16.h>

void dense(const half* x, const half* w, float* y, int rows, int columns, int depth) {
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      double sum = 0;
      for (int k = 0; k < depth; ++k)
        sum += __half2float(x[row * depth + k]) * __half2float(w[column * depth + k]);
      y[row * columns + column] = sum > 0 ? static_cast<float>(sum) : 0;
    }
  }
}
