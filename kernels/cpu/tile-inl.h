// The micro-kernel under convolution and matrix products. It keeps a tile of 6 rows by up to
// kMaxTileVectors vectors in registers for a whole sum, so each step loads 6 numbers and a few
// vectors but does a multiply-add for every pair of them.
#if defined(FOVEA_KERNELS_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CPU_TILE_INL_H
#undef FOVEA_KERNELS_CPU_TILE_INL_H
#else
#define FOVEA_KERNELS_CPU_TILE_INL_H
#endif

#include <span>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

constexpr int kTileRows = 6;
/// 24 accumulators where there are 32 vector registers, and 12 where there are 16.
constexpr int kMaxTileVectors = HWY_ARCH_X86 && kLanes < 16 ? 2 : 4;

/// The left matrix, read where it lies. Row i is a series of runs: run r holds `run_length`
/// numbers, `step` apart, from data + rows[i] + runs[r]. That describes a patch of an image as well
/// as a matrix's row or column.
struct LeftMatrix {
  const float* data;
  std::span<const int64_t> rows;
  std::span<const int64_t> runs;
  int64_t run_length;
  int64_t step = 1;
};

/// Some columns of the right matrix, packed as [depth][width] so that they are read in order.
struct Panel {
  const float* data;
  int64_t columns;

  int64_t width() const { return round_up(columns, kLanes); }
};

/// Row i of the product goes to data + rows[i].
struct Product {
  float* data;
  std::span<const int64_t> rows;
  bool accumulate = false;
  const float* bias = nullptr;
  Activation activation = {};
  const float* residual = nullptr;  ///< Laid out as `data`, and added before the activation.
};

constexpr int64_t kPanelColumns = kMaxTileVectors * kLanes;

/// Packs `depth` rows of a strided matrix for a Panel, filling the last vector with zeros.
inline void pack_panel(const float* from, int64_t depth, int64_t depth_stride, int64_t columns,
                       int64_t column_stride, float* to) {
  const int64_t width = round_up(columns, kLanes);
  if (columns < width) std::fill_n(to, depth * width, 0.0F);
  if (column_stride == 1) {
    for (int64_t row = 0; row < depth; ++row) {
      for_each_vector(0, columns, [=](auto d, int64_t i) HWY_ATTR {
        hn::StoreU(hn::LoadU(d, from + row * depth_stride + i), d, to + row * width + i);
      });
    }
    return;
  }
  constexpr int64_t kBlock = 16;  // Transposing a cache line at a time uses all of each line.
  for (int64_t first = 0; first < depth; first += kBlock) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(depth, first + kBlock); ++row) {
        to[row * width + column] = from[row * depth_stride + column * column_stride];
      }
    }
  }
}

template <class D>
HWY_INLINE void finish(D d, hn::Vec<D> sum, float* row, int64_t column, const Product& product) {
  if (product.bias != nullptr) sum = hn::Add(sum, hn::LoadU(d, product.bias + column));
  if (product.residual != nullptr) {
    sum = hn::Add(sum, hn::LoadU(d, product.residual + (row - product.data) + column));
  }
  if (!product.activation.is_identity()) sum = activate(d, sum, product.activation);
  store(d, sum, row + column, product.accumulate);
}

/// Finishes a tile that overhangs the edge of the product.
HWY_NOINLINE inline void finish_partial_tile(const float* sums, int64_t first_row,
                                             const Panel& panel, const Product& product) {
  const int64_t rows = std::min<int64_t>(kTileRows, std::ssize(product.rows) - first_row);
  for (int64_t row = 0; row < rows; ++row) {
    float* to = product.data + product.rows[first_row + row];
    for_each_vector(0, panel.columns, [&](auto d, int64_t column) HWY_ATTR {
      finish(d, hn::LoadU(d, sums + row * panel.width() + column), to, column, product);
    });
  }
}

// The unroll pragmas turn the small arrays into named values, which can then live in registers.
template <int kVectors>
HWY_INLINE void multiply_tile(const LeftMatrix& left, int64_t first_row, const Panel& panel,
                              const Product& product) {
  const Floats d;
  const int64_t last_row = std::ssize(left.rows) - 1;
  const float* rows[kTileRows];
  hn::Vec<Floats> sums[kTileRows][kVectors];
#pragma GCC unroll 6
  for (int m = 0; m < kTileRows; ++m) {
    rows[m] = left.data + left.rows[std::min(first_row + m, last_row)];  // Overhang repeats a row.
#pragma GCC unroll 4
    for (int n = 0; n < kVectors; ++n) sums[m][n] = hn::Zero(d);
  }

  const float* right = panel.data;
  for (const int64_t run : left.runs) {
    const float* const run_end = right + left.run_length * kVectors * kLanes;
#pragma GCC unroll 2
    for (int64_t at = run; right != run_end; at += left.step, right += kVectors * kLanes) {
      hn::Vec<Floats> b[kVectors];
#pragma GCC unroll 4
      for (int n = 0; n < kVectors; ++n) b[n] = hn::LoadU(d, right + n * kLanes);
#pragma GCC unroll 6
      for (int m = 0; m < kTileRows; ++m) {
        const auto a = hn::Set(d, rows[m][at]);
#pragma GCC unroll 4
        for (int n = 0; n < kVectors; ++n) sums[m][n] = hn::MulAdd(a, b[n], sums[m][n]);
      }
    }
  }

  const bool is_whole = first_row + kTileRows - 1 <= last_row && panel.columns == kVectors * kLanes;
  float partial[kLanes * kVectors * kTileRows];
#pragma GCC unroll 6
  for (int m = 0; m < kTileRows; ++m) {
#pragma GCC unroll 4
    for (int n = 0; n < kVectors; ++n) {
      if (is_whole) {
        finish(d, sums[m][n], product.data + product.rows[first_row + m], n * kLanes, product);
      } else {
        hn::StoreU(sums[m][n], d, partial + (m * kVectors + n) * kLanes);
      }
    }
  }
  if (!is_whole) finish_partial_tile(partial, first_row, panel, product);
}

/// product = left x panel, with the narrowest tile that covers the panel.
template <int kVectors = kMaxTileVectors>
HWY_NOINLINE void multiply_panel(const LeftMatrix left, const Panel panel, const Product product) {
  if constexpr (kVectors > 1) {
    if (panel.width() < kVectors * kLanes) {
      return multiply_panel<kVectors - 1>(left, panel, product);
    }
  }
  for (int64_t row = 0; row < std::ssize(left.rows); row += kTileRows) {
    multiply_tile<kVectors>(left, row, panel, product);
  }
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
