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

/// On each multiprocessor, for a kernel that sweeps.
constexpr int kSweepingBlocks = 2;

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
    const uint64_t sharing = std::min<uint64_t>(std::bit_ceil<uint64_t>(ceil_div(slices, 4)), 128);
    return {slices,
            columns,
            {.slices = 1, .block_columns = kBlockThreads / std::max<uint64_t>(sharing, 8)}};
  }

  /// For sweep_rows(): no more blocks than the card holds at once.
  static ColumnPlan for_sweeping(int64_t rows, int64_t columns) {
    const int64_t blocks = int64_t{kSweepingBlocks} * card_of(kThisDevice).multiprocessors;
    const int64_t slices = std::max<int64_t>(1, blocks / ceil_div(columns, kWarpThreads));
    return {rows, columns, {.slices = slices, .rows_per_thread = 2}};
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

  /// The same for visit(row, load(row)). All the loads of a batch start before the first visit, so
  /// the thread waits for memory once a batch.
  template <int kBatch, class Load, class Visit>
  __device__ void for_my_rows_in_batches(Load load, Visit visit) const {
    in_batches<kBatch>(slice_begin() + threadIdx.y, slice_end(), blockDim.y, load, visit);
  }

  /// For work that needs no slices. All the blocks sweep the rows together, from the last to the
  /// first. A convolution goes the other way, so each starts on
  /// what the other left in the L2 cache.
  template <int kBatch, class Load, class Visit>
  __device__ void sweep_rows(Load load, Visit visit) const {
    in_batches<kBatch>(
        int64_t{blockIdx.y} * blockDim.y + threadIdx.y, rows, slices * blockDim.y,
        [&](int64_t step) { return load(rows - 1 - step); },
        [&](int64_t step, const auto& loaded) { visit(rows - 1 - step, loaded); });
  }

  template <int kBatch, class Load, class Visit>
  __device__ void in_batches(int64_t begin, int64_t end, int64_t stride, Load load,
                             Visit visit) const {
    if (column() >= columns) return;
#pragma unroll 1
    for (int64_t first = begin; first < end; first += kBatch * stride) {
      decltype(load(first)) loaded[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i)  // Past the end, the batch's first row stands in.
        loaded[i] = load(first + i * stride < end ? first + i * stride : first);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (first + i * stride < end) visit(first + i * stride, loaded[i]);
      }
    }
  }

  __device__ bool holds_result() const { return threadIdx.y == 0 && column() < columns; }

  __device__ int64_t matrix() const { return blockIdx.x / static_cast<unsigned>(column_blocks); }
  __device__ int64_t column() const {
    return int64_t{blockIdx.x % static_cast<unsigned>(column_blocks)} * block_columns + threadIdx.x;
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
