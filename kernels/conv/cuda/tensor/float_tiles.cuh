// The weight gradient in tf32, on a stage that TMA has filled. Both of its factors run across the
// depth, and neither wgmma nor ldmatrix can transpose floats. So this uses mma and plain loads.
//
// A product does not mind which row or step of depth goes to which lane, if the results are stored
// to match. A lane takes neighbouring rows, which it loads at once, and neighbouring steps of
// depth, with which the swizzle leaves no bank conflict.
#pragma once

#include "kernels/conv/cuda/tensor/warpgroup_tiles.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// It stands in for a WarpgroupTile. The warps take a quarter each.
template <class Shape>
class FloatGradientTile {
 public:
  __device__ FloatGradientTile(const WeightGradientProduct& product, const Extents3& grid)
      : product_(product), tile_(grid.unravel(static_cast<int>(blockIdx.x))) {}

  __device__ int first_row() const { return tile_.outer * Shape::kRows; }
  __device__ int first_column() const { return tile_.inner * Shape::kColumns; }

  /// They are done when it returns.
  __device__ void start_products(const typename Shape::Stage& stage) {
    unsigned left = offset_of(warp_row() + 2 * group(), 2 * member());
    unsigned right = offset_of(warp_column() + group(), 2 * member());
#pragma unroll 1
    for (int step = 0; step < kPanel;
         step += 8, left += offset_of(0, 8), right += offset_of(0, 8)) {
      unsigned a[kDown][4];
#pragma unroll
      for (int half = 0; half < 2 * kDown; ++half) {
        const auto pair = Pack<2, unsigned>::load(at(stage.left, left, half / 2 * 16, half % 2));
        a[half / 2][half % 2 * 2] = pair[0];
        a[half / 2][half % 2 * 2 + 1] = pair[1];
      }
#pragma unroll
      for (int n = 0; n < kAcross; ++n) {
        const unsigned b[] = {*at(stage.right, right, 8 * n, 0), *at(stage.right, right, 8 * n, 1)};
#pragma unroll
        for (int m = 0; m < kDown; ++m) ptx::mma<Precision::Tf32>(sums_[m][n], a[m], b[0], b[1]);
      }
    }
    if (sums_a_row()) add_to_row_sum(stage.left);
  }

  /// A group of lanes holds a whole sector of a row, so the results need no shared memory.
  __device__ void finish() {
    let_next_kernel_start();
    float* slice = product_.slices + int64_t{blockIdx.y} * product_.rows * product_.columns;
#pragma unroll
    for (int half = 0; half < 2 * kDown; ++half) {
      const int row = first_row() + warp_row() + half / 2 * 16 + 2 * group() + half % 2;
#pragma unroll
      for (int n = 0; n < kAcross; ++n) {
        const int column = first_column() + warp_column() + 8 * n + 2 * member();
        const float* pair = sums_[half / 2][n] + half % 2 * 2;
        if (row < product_.rows && column < product_.columns)
          Pack<2>{{pair[0], pair[1]}}.store(slice + (row * product_.columns + column));
      }
    }
    if (sums_a_row()) product_.store_row_sum(first_row() + static_cast<int>(threadIdx.x), row_sum_);
  }

 private:
  static constexpr int kPanel = 32;  ///< Channels, and steps of depth.
  static constexpr int kDown = Shape::kRows / 2 / 16;
  static constexpr int kAcross = Shape::kColumns / 2 / 8;

  __device__ static int warp_row() { return static_cast<int>(threadIdx.x / 64) * Shape::kRows / 2; }
  __device__ static int warp_column() {
    return static_cast<int>(threadIdx.x / kWarpThreads % 2) * Shape::kColumns / 2;
  }
  __device__ static int group() { return static_cast<int>(threadIdx.x % kWarpThreads / 4); }
  __device__ static int member() { return static_cast<int>(threadIdx.x % 4); }

  /// In bytes. `place` is a row of the left factor, or a column of the right.
  __device__ static unsigned offset_of(unsigned place, unsigned depth) {
    return 16 * swizzled(place / kPanel * kPanel + depth, place % kPanel / 4) + place % 4 * 4;
  }

  /// So much further on than `offset`, in bits that it has free. Within a line that is an XOR.
  __device__ static const unsigned* at(const uint4* tile, unsigned offset, unsigned place,
                                       unsigned depth) {
    constexpr unsigned kLineBytes = 16 * kLineChunks;
    const unsigned further = offset_of(place, depth);
    return reinterpret_cast<const unsigned*>(reinterpret_cast<const char*>(tile) +
                                             (offset ^ further % kLineBytes) +
                                             (further - further % kLineBytes));
  }

  /// The blocks that hold the first column see every value of the left factor once.
  __device__ bool sums_a_row() const {
    return product_.row_sums != nullptr && first_column() == 0 && threadIdx.x < Shape::kRows;
  }

  __device__ void add_to_row_sum(const uint4* left) {
#pragma unroll 1
    for (unsigned depth = 0; depth < kPanel; ++depth)
      row_sum_ += __uint_as_float(*at(left, offset_of(threadIdx.x, depth), 0, 0));
  }

  const WeightGradientProduct& product_;
  Index3 tile_;
  alignas(16) float sums_[kDown][kAcross][4] = {};
  float row_sum_ = 0;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
