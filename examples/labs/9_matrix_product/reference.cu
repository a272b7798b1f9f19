// What the answers are compared with.
void multiply(const float* a, const float* b, float* c, int rows, int columns, int depth) {
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      double sum = 0;
      for (int k = 0; k < depth; ++k) sum += a[row * depth + k] * b[k * columns + column];
      c[row * columns + column] = static_cast<float>(sum);
    }
  }
}
