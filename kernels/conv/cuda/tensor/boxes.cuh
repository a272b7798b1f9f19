// A product's factors as TMA's boxes. A box is 128 bytes of one tap's channels, which is called a
// panel. TMA could pad fewer channels with zeros, but is slow at that,
// so such layers are left to cp.async.
#pragma once

#include "kernels/conv/cuda/tensor/warpgroup_tiles.cuh"
#include "kernels/cuda/tma.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Whether every pass of this layer has whole panels, and walks that TMA can take.
inline bool suits_boxes(const ConvProblem& p) {
  const auto is_short = [](const Axis& axis) {
    return axis.stride <= BoxedTensor::kLongestStride &&
           (axis.taps - 1) * axis.dilation + axis.padding + axis.stride <=
               BoxedTensor::kFarthestCorner;
  };
  const int panel = kLineChunks * chunk_values(p.precision);
  return p.in_channels % panel == 0 && p.out_channels % panel == 0 && is_short(p.rows) &&
         is_short(p.columns);
}

/// A place in a ring. The lap gives the parity of its mbarrier's phase.
template <unsigned kStages>
struct Slot {
  __device__ void advance() {
    if (++index < kStages) return;
    index = 0;
    lap ^= 1;
  }

  unsigned index = 0;
  unsigned lap = 0;
};

/// The patch matrix, as the pixels of one panel at a time.
struct PatchBoxes {
  PatchBoxes(const ChunkPatches& patches, Precision precision, int lines)
      : panel_channels(kLineChunks * chunk_values(precision)),
        panel_extents(patches.element_extents.middle, patches.element_extents.inner / kLineChunks) {
    const auto walk = [](const SmallAxis& axis, int outputs) {
      return BoxedTensor::Walk{-axis.padding, (outputs - 1) * axis.stride - axis.padding,
                               axis.stride};
    };
    if (patches.rows.taps == 0) return;
    map = ptx::tensor_map({patches.data, precision == Precision::Tf32, patches.batch,
                           patches.rows.input, patches.columns.input, channels(), lines,
                           /*is_patches=*/true, walk(patches.rows, patches.pixel_extents.middle),
                           walk(patches.columns, patches.pixel_extents.inner)});
  }

  int channels() const { return panel_extents.inner * panel_channels; }

  __device__ void copy(const ChunkPatches& patches, Index3 pixel, Index3 panel, uint4* to,
                       ptx::Mbarrier* barrier) const {
    ptx::copy_patches(to, map,
                      {pixel.outer, patches.rows.input_at(pixel.middle, 0),
                       patches.columns.input_at(pixel.inner, 0), panel.inner * panel_channels},
                      panel.outer * patches.rows.dilation, panel.middle * patches.columns.dilation,
                      barrier);
  }

  ptx::TensorMap map = {};
  int panel_channels;
  Extents3 panel_extents;  ///< (r, s, panel of that tap)
};

// A Boxed product has a Feeder, which asks for the boxes of its current stage. kPanel is the
// number of values in a panel's line.

/// The forward pass or the data gradient. A stage is one panel.
template <class Shape, class Product>
struct Boxed : Product {
  template <int kPanel>
  struct Feeder {
    __device__ Feeder(const Boxed& product, int first_row, int first_column)
        : pixel(product.left.pixel_extents.unravel(first_row)), first_column(first_column) {}

    __device__ void copy_left(const Boxed& product, uint4* to, ptx::Mbarrier* barrier) const {
      product.patches.copy(product.left, pixel, panel, to, barrier);
    }

    __device__ void copy_right(const Boxed& product, uint4* to, ptx::Mbarrier* barrier) const {
      const int tap =
          product.first_tap + panel.outer * product.tap_down + panel.middle * product.tap_across;
      const int depth = panel.inner * kPanel;
      if constexpr (Product::kRightRunsAlongDepth) {
        ptx::copy_box(to, product.filters, {first_column, 0, tap, depth}, barrier);
      } else {
#pragma unroll
        for (int column = 0; column < Shape::kColumns; column += kLineValues)
          ptx::copy_box(lines_from(to, column), product.filters,
                        {depth, 0, tap, first_column + column}, barrier);
      }
    }

    __device__ void advance(const Boxed& product) {
      panel = product.patches.panel_extents.add(panel, {0, 0, 1});
    }

    Index3 pixel;
    int first_column;
    Index3 panel = {};
  };

  Boxed(const Product& product, Precision precision)
      : Product(product), patches(product.left, precision, Shape::kRows) {
    if (product.depth_chunks > 0) map_filters(product.right, precision == Precision::Tf32);
  }

  /// In tf32 the forward product serves the data gradient too, and may be asked for its sums.
  template <class T, class Tile>
  __device__ void finish(const Tile& tile) const {
    if (std::is_same_v<T, float> && this->epilogue.gradient_sums != nullptr)
      return this->epilogue.template store_for_batchnorm<T>(tile);
    Product::template finish<T>(tile);
  }

  // Either way the map is of [filter, 1, tap, channel].
  void map_filters(const ChunkMatrix& matrix, bool is_tf32) {
    tap_down = patches.panel_extents.middle;
    filters = ptx::tensor_map({matrix.data, is_tf32, matrix.lines, 1,
                               matrix.chunks / kLineChunks / patches.panel_extents.inner,
                               patches.channels(), Shape::kColumns});
  }
  void map_filters(const TransposedFilters& matrix, bool is_tf32) {
    const int* strides = matrix.view.strides;
    first_tap = matrix.view.offset / matrix.chunks;
    tap_down = strides[1] / matrix.chunks;
    tap_across = strides[2] / matrix.chunks;
    filters = ptx::tensor_map({matrix.data, is_tf32, patches.channels(), 1,
                               strides[3] / matrix.chunks, 8 * matrix.chunks, kLineValues});
  }

  PatchBoxes patches;
  ptx::TensorMap filters = {};
  int first_tap = 0;
  int tap_down = 0;
  int tap_across = 1;
};

/// Here a stage has as many pixels as a panel has channels, and the panels lie along the columns.
template <class Shape>
struct Boxed<Shape, WeightGradientProduct> : WeightGradientProduct {
  template <int kPanel>
  struct Feeder {
    __device__ Feeder(const Boxed& product, int first_row, int first_column)
        : first_row(first_row),
          depth(product.first_depth()),
          pixel(product.right.pixel_extents.unravel(depth)),
          step(product.right.pixel_extents.unravel(kPanel)) {
#pragma unroll
      for (int n = 0; n < kPanels; ++n) {  // Past the edge, the last panel stands in.
        const int column = min(first_column + n * kPanel, product.columns - 1);
        panels[n] = product.patches.panel_extents.unravel(column / kPanel);
      }
    }

    __device__ void copy_left(const Boxed& product, uint4* to, ptx::Mbarrier* barrier) const {
#pragma unroll
      for (int row = 0; row < Shape::kRows; row += kPanel)
        ptx::copy_box(lines_from(to, row), product.dy, {depth, 0, 0, first_row + row}, barrier);
    }

    __device__ void copy_right(const Boxed& product, uint4* to, ptx::Mbarrier* barrier) const {
#pragma unroll
      for (int n = 0; n < kPanels; ++n)
        product.patches.copy(product.right, pixel, panels[n], lines_from(to, n * kPanel), barrier);
    }

    __device__ void advance(const Boxed& product) {
      depth += kPanel;
      pixel = product.right.pixel_extents.add(pixel, step);
    }

    static constexpr int kPanels = Shape::kColumns / kPanel;
    int first_row;
    int depth;
    Index3 pixel;
    Index3 step;
    Index3 panels[kPanels];
  };

  Boxed(const WeightGradientProduct& product, Precision precision)
      : WeightGradientProduct(product),
        patches(right, precision, kLineChunks * chunk_values(precision)),
        dy(ptx::tensor_map({left.data, precision == Precision::Tf32, left.lines, 1, 1,
                            left.chunks * chunk_values(precision), patches.panel_channels})) {}

  PatchBoxes patches;
  ptx::TensorMap dy;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
