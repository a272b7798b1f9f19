// The vocabulary of Hopper's rungs, as tiles.cuh is of mma's. The factors and the epilogues are the
// same. But the hardware now reads shared memory itself, and so sets its layout.
#pragma once

#include "kernels/conv/cuda/tensor/tiles.cuh"
#include "kernels/cuda/warpgroup.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// A line of shared memory is 128 bytes, or 64 values of 16 bits. So is the depth of a stage.
constexpr int kLineChunks = 8;
constexpr int kLineValues = 64;

/// A block is one warpgroup, and computes kRows x kColumns results.
template <int kRowCount, int kColumnCount, int kStageCount, int kBlockCount>
struct WarpgroupShape {
  static constexpr int kRows = kRowCount;
  static constexpr int kColumns = kColumnCount;
  static constexpr int kStages = kStageCount;
  static constexpr int kBlocks = kBlockCount;  ///< That a multiprocessor must hold.

  struct Stage {
    uint4 left[kRows * kLineChunks];
    uint4 right[kColumns * kLineChunks];
  };
  /// Where many blocks share the registers, the epilogue loads fewer rows at once.
  using Results = ResultTile<kRows, kColumns, (kBlocks * kRows > 256 ? 2 : 4)>;
};

// In a factor's tile, a line is one row or column if its chunks run along the depth. Otherwise it
// is one step of depth, and each 64 rows or columns have a panel of 64 lines.

__device__ inline unsigned swizzled(unsigned line, unsigned chunk) {
  return line * kLineChunks + (chunk ^ line % 8);
}

/// Either way, row or column 64 n of a tile starts at line 64 n.
template <class Value>
__device__ Value* lines_from(Value* tile, unsigned line) {
  return tile + size_t{line} * kLineChunks;
}

/// Each is as deep as two of the mma rungs'.
template <Precision kPrecision, class Product>
__device__ int wide_stages(const Product& product) {
  return (product.stages(chunk_values(kPrecision)) + 1) / 2;
}

inline bool has_warpgroups() {
  return device_status(kThisDevice).available && card_of(kThisDevice).hardware_architecture == 90;
}

/// What a warpgroup does, apart from the order in which it loads and multiplies.
template <class Shape, Precision kPrecision, class Product>
class WarpgroupTile {
  using Stage = typename Shape::Stage;

 public:
  __device__ WarpgroupTile(const Product& product, const Extents3& grid,
                           int tile = static_cast<int>(blockIdx.x))
      : product_(product) {
    results_.first_row = grid.unravel(tile).outer * Shape::kRows;
    results_.first_column = grid.unravel(tile).inner * Shape::kColumns;
  }

  __device__ int first_row() const { return results_.first_row; }
  __device__ int first_column() const { return results_.first_column; }

  __device__ void start_products(const Stage& stage) {
    if constexpr (Product::kMaySumRows) {
      if (sums_rows()) add_row_sums(stage);
    }
    pin_sums();
    ptx::begin_products();
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
#pragma unroll
      for (int m = 0; m < kDown; ++m) {
        ptx::wgmma<kPrecision, !kLeftAlong, !kRightAlong>(
            sums_[m], describe<kLeftAlong>(lines_from(stage.left, 64 * m), step),
            describe<kRightAlong>(stage.right, step));
      }
    }
    ptx::commit_products();
  }

  /// For a kernel that knows its sums to be wrong.
  __device__ void spoil() {
    pin_sums();
#pragma unroll
    for (int i = 0; i < kDown * kAcross * 4; ++i)
      sums_[i / 4 / kAcross][i / 4 % kAcross][i % 4] = NAN;
  }

  /// Shared memory must be free, and every product complete.
  __device__ void finish() {
    let_next_kernel_start();
    pin_sums();
#pragma unroll
    for (int half = 0; half < 2 * kDown; ++half) {
      const int down = half / 2 * 64 + half % 2 * 8;
#pragma unroll
      for (int n = 0; n < kAcross; ++n) {
        const float* pair = sums_[half / 2][n] + half % 2 * 2;
        Pack<2>{{pair[0], pair[1]}}.store(results_.at(lane_row(), 8 * n + threadIdx.x % 4 * 2) +
                                          down * Shape::kColumns);
      }
      if constexpr (Product::kMaySumRows) {
        if (sums_rows() && threadIdx.x % 4 == 0) {
          product_.store_row_sum(results_.first_row + lane_row() + down,
                                 row_sums_[half / 2][half % 2 * 2]);
        }
      }
    }
    Shape::Results::sync();
    product_.template finish<StorageOf<kPrecision>>(results_);
  }

 private:
  static constexpr bool kLeftAlong = Product::kLeftRunsAlongDepth;
  static constexpr bool kRightAlong = Product::kRightRunsAlongDepth;
  static constexpr int kSteps = kLineValues / 16;
  static constexpr int kDown = Shape::kRows / 64;
  static constexpr int kAcross = Shape::kColumns / 8;

  /// Of the step'th 32 bytes of depth. A descriptor's address counts chunks.
  template <bool kAlongDepth>
  __device__ static uint64_t describe(const uint4* tile, uint64_t step) {
    constexpr unsigned kPanelBytes = 16 * kLineChunks * kLineValues;
    return ptx::describe_factor(tile, kPanelBytes) + step * (kAlongDepth ? 2 : 16 * kLineChunks);
  }

  __device__ static unsigned warp() { return threadIdx.x / kWarpThreads; }
  __device__ static unsigned lane_row() { return 16 * warp() + threadIdx.x % kWarpThreads / 4; }

  __device__ void pin_sums() {
#pragma unroll
    for (int m = 0; m < kDown; ++m) ptx::pin(sums_[m]);
  }

  /// The blocks that hold the first column see every value of the left factor once.
  __device__ bool sums_rows() const {
    if constexpr (Product::kMaySumRows)
      return product_.row_sums != nullptr && results_.first_column == 0;
    return false;
  }

  /// A product with a factor of ones. That factor is in registers, so it goes through mma.
  __device__ void add_row_sums(const Stage& stage) {
    const unsigned ones = round_pair<StorageOf<kPrecision>>(1, 1);
    const unsigned lane = threadIdx.x % kWarpThreads;
    const uint4* mine = stage.left + swizzled(lane / 16 * 8 + lane % 8, 2 * warp() + lane / 8 % 2);
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
#pragma unroll
      for (int m = 0; m < kDown; ++m) {
        unsigned rows[4];
        ptx::load_matrices<true>(rows, lines_from(mine, 64 * m + 16 * step));
        ptx::mma<kPrecision>(row_sums_[m], rows, ones, ones);
      }
    }
  }

  const Product& product_;
  typename Shape::Results results_;
  float sums_[kDown][kAcross][4] = {};
  alignas(16) float row_sums_[kDown][4] = {};
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
