// Convolution's passes as matrix products, C[row, column] = sum over depth of A x B, whose
// patch matrix is never stored. A rung is then one product kernel, and serves all three passes.
//
//   pass                    rows            columns          depth
//   forward, data gradient  pixels          output channels  patch elements
//   weight gradient         output channels patch elements   pixels, in slices
//
// A thread decodes its rows and columns once, and steps through the depth by adding with carry,
// so the main loop has no division.
#pragma once

#include "kernels/conv/correlation.h"
#include "kernels/cuda/indices.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// A View4 in 32 bits, which a GPU computes with much faster.
struct SmallView {
  explicit SmallView(const View4& view) : offset(static_cast<int>(view.offset)) {
    for (int axis = 0; axis < 4; ++axis) strides[axis] = static_cast<int>(view.strides[axis]);
  }

  __device__ int index(int a, int b, int c, int d) const {
    return offset + a * strides[0] + b * strides[1] + c * strides[2] + d * strides[3];
  }

  int offset;
  int strides[4];
};

/// The patch matrix, [pixel][patch element]. It is zero in the padding and past its own edges.
struct Patches {
  Patches(const Correlation& p, const float* input)
      : data(input),
        view(p.in),
        rows(p.rows),
        columns(p.columns),
        batch(static_cast<int>(p.batch)),
        pixel_extents(p.rows.output, p.columns.output),
        element_extents(p.columns.taps, p.in_channels) {}

  __device__ bool has_pixel(Index3 pixel) const { return pixel.outer < batch; }
  __device__ bool has_element(Index3 element) const { return element.outer < rows.taps; }

  __device__ float at(Index3 pixel, Index3 element) const {
    if (!has_pixel(pixel) || !has_element(element)) return 0;
    const int row = rows.input_at(pixel.middle, element.outer);
    const int column = columns.input_at(pixel.inner, element.middle);
    if (!rows.inside(row) || !columns.inside(column)) return 0;
    return data[view.index(pixel.outer, row, column, element.inner)];
  }

  const float* data;
  SmallView view;
  SmallAxis rows;
  SmallAxis columns;
  int batch;
  Extents3 pixel_extents;
  Extents3 element_extents;
};

/// The forward pass, or one class of the data gradient.
struct CorrelationGemm {
  using RowCursor = Index3;
  using ColumnCursor = int;
  /// Whether neighbours in memory are neighbours in depth; it decides which thread loads what.
  static constexpr bool kDepthIsAdjacent = true;

  __device__ RowCursor row(int index) const { return patches.pixel_extents.unravel(index); }
  __device__ static ColumnCursor column(int index) { return index; }
  __device__ Extents3 depth_extents() const { return patches.element_extents; }
  __device__ static int depth_begin() { return 0; }
  __device__ int depth_end() const { return depth; }

  __device__ float a(RowCursor pixel, Index3 element) const { return patches.at(pixel, element); }

  __device__ float b(ColumnCursor channel, Index3 element) const {
    if (channel >= columns || !patches.has_element(element)) return 0;
    return weight[weight_view.index(channel, element.outer, element.middle, element.inner)];
  }

  __device__ void store(int row_index, int channel, float sum) const {
    if (row_index >= rows || channel >= columns) return;
    const Index3 pixel = row(row_index);
    if (bias != nullptr) sum += bias[channel];
    const int index = out_view.index(pixel.outer, pixel.middle, pixel.inner, channel);
    if (residual != nullptr) sum += residual[index];
    out.store(index, activation.apply(sum));
  }

  int rows;
  int columns;
  int depth;
  Patches patches;
  const float* weight;
  SmallView weight_view;
  OutputView<float> out;
  SmallView out_view;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation = {};
};

/// The weight gradient has few outputs and long sums, so blockIdx.y cuts the sums into slices.
struct WeightGradientGemm {
  using RowCursor = int;
  using ColumnCursor = Index3;
  static constexpr bool kDepthIsAdjacent = false;

  __device__ static RowCursor row(int index) { return index; }
  __device__ ColumnCursor column(int index) const { return patches.element_extents.unravel(index); }
  __device__ Extents3 depth_extents() const { return patches.pixel_extents; }
  __device__ int depth_begin() const { return static_cast<int>(blockIdx.y) * slice_depth; }
  __device__ int depth_end() const { return min(depth, depth_begin() + slice_depth); }

  __device__ float a(RowCursor channel, Index3 pixel) const {
    if (channel >= rows || !patches.has_pixel(pixel)) return 0;
    return dy[dy_view.index(pixel.outer, pixel.middle, pixel.inner, channel)];
  }

  __device__ float b(ColumnCursor element, Index3 pixel) const {
    return patches.at(pixel, element);
  }

  __device__ void store(int channel, int element, float sum) const {
    if (channel >= rows || element >= columns) return;
    slices[(int64_t{blockIdx.y} * rows + channel) * columns + element] = sum;
  }

  int rows;
  int columns;
  int depth;
  int slice_depth;  ///< A multiple of kTileDepth, so that no tile straddles two slices.
  Patches patches;
  const float* dy;
  SmallView dy_view;
  float* slices;
};

/// Both tiled rungs use blocks of 16 x 16 threads, and step through the depth 16 at a time.
constexpr int kTileDepth = 16;
constexpr int kTileThreads = 16;

/// The first row and column of this block's tile of C, and what this thread loads for it.
template <class Gemm>
struct TilePlace {
  __device__ TilePlace(const Gemm& gemm, int tile_size) {
    const int column_tiles = (gemm.columns + tile_size - 1) / tile_size;
    first_row = static_cast<int>(blockIdx.x) / column_tiles * tile_size;
    first_column = static_cast<int>(blockIdx.x) % column_tiles * tile_size;
    // Threads next to each other load neighbours in memory, which coalesces their loads.
    load_depth = static_cast<int>(Gemm::kDepthIsAdjacent ? threadIdx.x : threadIdx.y);
    load_lane = static_cast<int>(Gemm::kDepthIsAdjacent ? threadIdx.y : threadIdx.x);
  }

  int first_row;
  int first_column;
  int load_depth;
  int load_lane;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
