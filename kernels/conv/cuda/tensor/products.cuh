// Convolution's passes as products for the tensor cores: which two factors each has, and what it
// does with its results. The left factor spans the rows, and the right one the columns.
#pragma once

#include "kernels/conv/cuda/tensor/epilogue.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Pixels by filters, summed over patch elements.
template <class Filters, bool kFiltersAlongDepth>
struct CorrelationFactors {
  static constexpr bool kLeftRunsAlongDepth = true;
  static constexpr bool kRightRunsAlongDepth = kFiltersAlongDepth;
  static constexpr bool kIsSliced = false;
  static constexpr bool kMaySumRows = false;

  __device__ static int first_depth() { return 0; }
  __device__ int stages(int /*chunk_values*/) const {
    return (depth_chunks + kStageChunks - 1) / kStageChunks;
  }

  int rows;
  int columns;
  int depth_chunks;
  ChunkPatches left;
  Filters right;
  Epilogue epilogue;
};

/// It also serves a class of the data gradient whose filters had to be packed anyway.
struct ForwardProduct : CorrelationFactors<ChunkMatrix, true> {
  template <class T, class Tile>
  __device__ void finish(const Tile& tile) const {
    if (partial_sums != nullptr) return store_sums(tile, partial_sums, rows, columns);
    if (!epilogue.has_vectors) return epilogue.store_fused<T, 1>(tile);
    if (!epilogue.is_plain(tile)) return epilogue.store_fused<T, kVector<T>>(tile);
    if (epilogue.moments != nullptr) return epilogue.store_and_measure<T>(tile);
    epilogue.store_plain<T>(tile);
  }

  float* partial_sums = nullptr;  ///< If set, they get their epilogue in a later launch.
};

/// One class of the data gradient, for channels in whole chunks.
struct DataGradientProduct : CorrelationFactors<TransposedFilters, false> {
  template <class T, class Tile>
  __device__ void finish(const Tile& tile) const {
    if (epilogue.gradient_sums != nullptr) return epilogue.store_for_batchnorm<T>(tile);
    if (!epilogue.is_plain_gradient(tile)) return epilogue.store_added<T>(tile);
    epilogue.store_plain<T>(tile);
  }
};

/// Filters by patch elements, summed over pixels, which are cut into slices along blockIdx.y.
struct WeightGradientProduct {
  static constexpr bool kLeftRunsAlongDepth = false;
  static constexpr bool kRightRunsAlongDepth = false;
  static constexpr bool kIsSliced = true;
  static constexpr bool kMaySumRows = true;

  __device__ int first_depth() const { return static_cast<int>(blockIdx.y) * slice_pixels; }
  __device__ int stages(int chunk_values) const {
    const int stage_pixels = kStageChunks * chunk_values;
    return (min(slice_pixels, left.lines - first_depth()) + stage_pixels - 1) / stage_pixels;
  }

  template <class T, class Tile>
  __device__ void finish(const Tile& tile) const {
    store_sums(tile, slices + int64_t{blockIdx.y} * rows * columns, rows, columns);
  }

  __device__ void store_row_sum(int row, float sum) const {
    if (row < rows) row_sums[int64_t{blockIdx.y} * rows + row] = sum;
  }

  int rows;
  int columns;
  ChunkMatrix left;
  ChunkPatches right;
  int slice_pixels;  ///< Whole stages.
  float* slices;
  float* row_sums;  ///< Of the left factor, which is dy: the bias's gradient. They are optional.
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
