#include "kernels/cpu/transpose.h"

#include <algorithm>
#include <cstring>

namespace fovea::kernels {
namespace {

// Every target has vectors of four floats, so the compiler's own will do.
using Four [[gnu::vector_size(16)]] = float;

void transpose_square(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  Four in[4];
  for (int i = 0; i < 4; ++i) std::memcpy(&in[i], from + i * from_stride, sizeof(Four));
  const Four top_left = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
  const Four top_right = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
  const Four bottom_left = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
  const Four bottom_right = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
  const Four out[] = {__builtin_shufflevector(top_left, bottom_left, 0, 1, 4, 5),
                      __builtin_shufflevector(top_left, bottom_left, 2, 3, 6, 7),
                      __builtin_shufflevector(top_right, bottom_right, 0, 1, 4, 5),
                      __builtin_shufflevector(top_right, bottom_right, 2, 3, 6, 7)};
  for (int i = 0; i < 4; ++i) std::memcpy(to + i * to_stride, &out[i], sizeof(Four));
}

}  // namespace

void transpose(const float* from, int64_t rows, int64_t columns, int64_t from_stride, float* to,
               int64_t to_stride) {
  const int64_t square_rows = rows / 4 * 4;
  const int64_t square_columns = columns / 4 * 4;
  for (int64_t row = 0; row < square_rows; row += 4) {
    // Short rows that lie far apart defeat a core's own prefetcher.
    for (int64_t ahead = row + 8; ahead < std::min(row + 12, rows); ++ahead) {
      for (int64_t column = 0; column < std::min<int64_t>(columns, 64); column += 16)
        __builtin_prefetch(from + ahead * from_stride + column);
    }
    for (int64_t column = 0; column < square_columns; column += 4) {
      transpose_square(from + row * from_stride + column, from_stride,
                       to + column * to_stride + row, to_stride);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < square_rows ? square_columns : 0; column < columns; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

}  // namespace fovea::kernels
