#pragma once

#include <cstdint>

namespace fovea::kernels {

/// to[column * to_stride + row] = from[row * from_stride + column]
void transpose(const float* from, int64_t rows, int64_t columns, int64_t from_stride, float* to,
               int64_t to_stride);

}  // namespace fovea::kernels
