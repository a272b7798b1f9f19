// The micro-kernel under convolution and matrix products; tile.cpp has its body. It keeps a tile of
// 6 rows by up to kMaxTileVectors vectors in registers for a whole sum, so each step loads 6
// numbers and a few vectors but does a multiply-add for every pair of them.
#if defined(FOVEA_KERNELS_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CPU_TILE_INL_H
#undef FOVEA_KERNELS_CPU_TILE_INL_H
#else
#define FOVEA_KERNELS_CPU_TILE_INL_H
#endif

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

constexpr int kTileRows = 6;
/// 24 accumulators where there are 32 vector registers, and 12 where there are 16.
constexpr int kMaxTileVectors = HWY_ARCH_X86 && kLanes < 16 ? 2 : 4;
constexpr int64_t kPanelColumns = kMaxTileVectors * kLanes;
/// How much of a panel is used at a time: as much as the first cache holds.
constexpr int64_t kPieceFloats = 8192;

/// The left matrix, read where it lies. Row i is a series of runs: run r holds `run_length`
/// numbers, `step` apart, from data + rows[i] + runs[r]. That describes a patch of an image as well
/// as a matrix's row or column. The rows' offsets must rise.
struct LeftMatrix {
  const float* data;
  std::span<const int64_t> rows;
  std::span<const int64_t> runs;
  int64_t run_length;
  int64_t step = 1;
};

inline constexpr int64_t kOneRun[] = {0};

/// 0, stride, 2 * stride and so on: the rows of a plain matrix.
inline std::vector<int64_t> multiples_of(int64_t stride, int64_t count) {
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

/// Some columns of the right matrix, packed as [depth][width] so that they are read in order.
struct Panel {
  const float* data;
  int64_t columns;

  int64_t width() const { return round_up(columns, kLanes); }
};

/// Row i of activation(product + old values + bias + residual) goes to data + rows[i].
struct Product {
  float* data;
  std::span<const int64_t> rows;
  bool accumulate = false;  ///< Whether the old values count.
  const float* bias = nullptr;
  Activation activation = {};
  const float* residual = nullptr;  ///< Laid out as `data`.
  bool is_far = false;              ///< Whether it is unlikely to be in this core's caches.
  /// If it is set, it gets each few rows as soon as they are stored, in order.
  const std::function<void(std::span<const int64_t>)>* on_stored = nullptr;
  /// Tensors laid out as `data`, or null, whose same places `on_stored` will read.
  std::array<const float*, 2> also_read = {};
};

/// Memory that will be wanted next: one stretch, or several that lie `pitch` apart.
struct PrefetchRange {
  /// The same share for each of `count` calls.
  PrefetchRange part(int64_t index, int64_t count) const {
    if (stretches == 1)
      return {first.subspan(index * (std::ssize(first) / count), std::ssize(first) / count)};
    const int64_t begin = stretches * index / count;
    return {{first.data() + begin * pitch, first.size()},
            stretches * (index + 1) / count - begin,
            pitch};
  }

  std::span<const float> first = {};
  int64_t stretches = 1;
  int64_t pitch = 0;
};

/// `count` neighbouring channels of each pixel in a range.
inline PrefetchRange channels_of(std::span<const float> pixels, int64_t channels, int64_t first,
                                 int64_t count) {
  if (count == channels || pixels.empty()) return {pixels};
  return {pixels.subspan(first, count), std::ssize(pixels) / channels, channels};
}

/// The micro-kernel fetches these at an even pace as it works, so that the memory bus and the
/// multipliers are busy at the same time.
struct Lookahead {
  Lookahead part(int64_t index, int64_t count) const {
    return {first.part(index, count), second.part(index, count)};
  }

  PrefetchRange first = {};
  PrefetchRange second = {};
};

/// Packs `depth` rows of a strided matrix for a Panel, filling the last vector with zeros.
void pack_panel(const float* from, int64_t depth, int64_t depth_stride, int64_t columns,
                int64_t column_stride, float* to);

/// product = left x panel. A row's result does not depend on which other rows are with it.
void multiply_panel(const LeftMatrix& left, const Panel& panel, const Product& product,
                    const Lookahead& ahead = {});

/// A product of plain matrices, with no epilogue. Winograd does thousands of small ones, and so
/// cannot afford multiply_panel()'s setting up.
struct PlainProduct {
  const float* left;  ///< Element [i, k] is at left[i * left_stride + k * left_step].
  int64_t left_stride;
  int64_t left_step;  ///< Either this or the stride is 1.
  int64_t rows;
  int64_t depth;
  const float* right;  ///< [depth][width]
  int64_t width;       ///< Whole vectors, up to kPanelColumns.
  float* data;
  int64_t stride;
  bool accumulate = false;
};

/// A stretch of memory that is fetched a little in each round of the micro-kernel's inner loop.
struct Stream {
  /// The pace that covers so many floats during products with this many rows in all, and this
  /// depth.
  static int64_t step_for(int64_t floats, int64_t rows, int64_t depth);

  const float* next = nullptr;
  int64_t step = 0;
};
using Streams = std::array<Stream, 3>;

void multiply_plain(const PlainProduct& product, Streams& ahead);

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
