// Reductions down the columns of a [rows, columns] matrix, as batchnorm and sums need.
//
// threadIdx.x picks a column, so a warp reads neighbouring addresses, and threadIdx.y shares out
// the rows. Long columns are cut into slices along blockIdx.y, and a second launch combines the
// slices in order: atomics would make the bits depend on timing.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/cuda/launch.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

struct ColumnLimits {
  int64_t slices = 256;
  int64_t rows_per_thread = 16;  ///< At least.
  uint64_t block_columns = kWarpThreads;
};

struct ColumnPlan {
  ColumnPlan(int64_t rows, int64_t columns, const ColumnLimits& limits = {})
      : rows(rows),
        columns(columns),
        block_columns(
            static_cast<int>(std::bit_ceil(std::min<uint64_t>(columns, limits.block_columns)))),
        column_blocks(ceil_div(columns, block_columns)),
        slice_rows(std::max<int64_t>(ceil_div(rows, limits.slices),
                                     limits.rows_per_thread * kBlockThreads / block_columns)),
        slices(ceil_div(rows, slice_rows)) {}

  /// For the launch that combines the slices. Many of them get narrow blocks, and so more threads.
  static ColumnPlan for_merging(int64_t slices, int64_t columns) {
    return {slices, columns, {.slices = 1, .block_columns = slices > 64 ? 2U : kWarpThreads}};
  }

  /// With room to combine a T. `matrices` of this size lie one after another, along blockIdx.x.
  template <class T = float>
  Geometry geometry(int64_t matrices = 1) const {
    return {dim3(blocks_for(matrices * column_blocks, 1), blocks_for(slices, 1)),
            dim3(block_columns, kBlockThreads / block_columns), kBlockThreads * sizeof(T)};
  }

  /// Calls visit(row) for this thread's share of its slice, unless it has no column.
  template <int kUnroll = 1, class Visit>
  __device__ void for_my_rows(Visit visit) const {
    if (column() >= columns) return;
    // In 32 bits the compiler can count the turns, and so start several rows' loads at once.
    const auto count = static_cast<unsigned>(slice_end() - slice_begin());
#pragma unroll kUnroll
    for (unsigned row = threadIdx.y; row < count; row += blockDim.y) visit(slice_begin() + row);
  }

  /// The same for visit(row, load(row)), two rows at a time. With both loads started before either
  /// store, a thread that has many registers still keeps the memory busy.
  template <class Load, class Visit>
  __device__ void for_my_rows_in_pairs(Load load, Visit visit) const {
    if (column() >= columns) return;
    for (int64_t row = slice_begin() + threadIdx.y; row < slice_end();
         row += int64_t{2} * blockDim.y) {
      const int64_t next = row + blockDim.y;
      const auto first = load(row);
      const auto second = load(next < slice_end() ? next : row);
      visit(row, first);
      if (next < slice_end()) visit(next, second);
    }
  }

  __device__ bool holds_result() const { return threadIdx.y == 0 && column() < columns; }

  __device__ int64_t matrix() const { return blockIdx.x / column_blocks; }
  __device__ int64_t column() const {
    return blockIdx.x % column_blocks * block_columns + threadIdx.x;
  }
  __device__ int64_t slice_begin() const { return blockIdx.y * slice_rows; }
  __device__ int64_t slice_end() const { return min(rows, slice_begin() + slice_rows); }

  int64_t rows;
  int64_t columns;
  int block_columns;
  int64_t column_blocks;
  int64_t slice_rows;
  int64_t slices;
};

struct Add {
  template <class T>
  __device__ T operator()(T a, const T& b) const {
    return a += b;
  }
};

/// Combines the values of the threads that share a column, halving their number each round.
/// Every thread must call it, and only once. The result is right where threadIdx.y is 0.
template <class T, class Combine = Add>
__device__ T combine_column(T value, Combine combine = {}) {
  auto& values = shared_memory<T[kBlockThreads]>();
  const unsigned self = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half) values[self] = value;
    __syncthreads();
    if (threadIdx.y < half) value = combine(value, values[self + half * blockDim.x]);
  }
  return value;
}

/// After five exchanges with ever nearer partners, every lane holds the whole warp's sum.
__device__ inline float warp_sum(float value) {
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

/// Queues the sum of `count` floats, by one block.
void add_up(const float* values, int64_t count, OutputView<float> total, const Context& context);

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
