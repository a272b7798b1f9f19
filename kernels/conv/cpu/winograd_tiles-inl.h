// How Winograd's three passes cut an image into tiles, and read them. winograd_tiles.cpp has the
// bodies.
#if defined(FOVEA_KERNELS_CONV_CPU_WINOGRAD_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CONV_CPU_WINOGRAD_TILES_INL_H
#undef FOVEA_KERNELS_CONV_CPU_WINOGRAD_TILES_INL_H
#else
#define FOVEA_KERNELS_CONV_CPU_WINOGRAD_TILES_INL_H
#endif

#include "kernels/conv/cpu/neighbours-inl.h"
#include "kernels/conv/cpu/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

namespace winograd {

/// One matrix for each of a tile's 36 positions. A cache line of padding follows each, so that they
/// do not all map to the same cache sets.
struct Matrices {
  static int64_t floats_for(int64_t size) { return kPositions * (size + kWidestVector); }

  Matrices(float* memory, int64_t size) : data(memory), pitch(size + kWidestVector) {}
  float* at(int64_t position) const { return data + position * pitch; }
  float* end() const { return at(kPositions); }
  /// The same matrices, from that element on.
  Matrices from(int64_t offset) const { return {data + offset, pitch - kWidestVector}; }

  float* data;
  int64_t pitch;
};

// A transform walks through 36 matrices at once, which is more than a core's own prefetcher
// follows. So each access asks for the next cache line. A line of padding follows every matrix.

HWY_INLINE Vector load_ahead(const float* from) {
  __builtin_prefetch(from + kWidestVector);
  return hn::LoadU(Floats(), from);
}

HWY_INLINE void store_ahead(Vector value, float* to) {
  __builtin_prefetch(to + kWidestVector, /*for writing=*/1);
  hn::StoreU(value, Floats(), to);
}

using Stretches = std::vector<std::span<const float>>;

/// Leads each of the micro-kernel's Streams through some stretches of memory, over many products.
class Prefetcher {
 public:
  /// There will be `products`, each with about that many rows and that depth.
  Prefetcher(std::array<Stretches, 3> wanted, int64_t products, int64_t rows, int64_t depth);

  /// For the next product.
  Streams& streams() {
    for (size_t i = 0; i < streams_.size(); ++i) {
      if (streams_[i].step != 0 && streams_[i].next >= ends_[i]) move_on(i);
    }
    return streams_;
  }

 private:
  void move_on(size_t stream);

  std::array<Stretches, 3> wanted_;
  std::array<size_t, 3> begun_ = {};
  std::array<const float*, 3> ends_ = {};
  Streams streams_;
};

/// The pixels of one tile, from which any channels can be transformed.
template <size_t kSide>
struct TilePixels {
  std::array<const float*, kSide * kSide> pixels;
  const float* padding;  ///< What those outside the image point at.
};

/// The output, cut into squares of 4 x 4 pixels.
struct Tiling {
  explicit Tiling(const Correlation& problem)
      : p(problem),
        tiles{p.batch, ceil_div(p.rows.output, 4), ceil_div(p.columns.output, 4), 1},
        zeros(round_up(std::max(p.in_channels, p.out_channels), kLanes)) {}

  int64_t count() const { return tiles.size(); }

  /// Where each of a tile's pixels lies in its tensor; negative if it is outside.
  std::array<int64_t, 36> inputs(int64_t tile) const {
    return square<6>(tile, p.in, {p.rows.input, p.columns.input},
                     {p.rows.padding, p.columns.padding});
  }
  std::array<int64_t, 16> outputs(int64_t tile) const {
    return square<4>(tile, p.out, {p.rows.output, p.columns.output}, 0);
  }

  template <size_t kSide>
  std::array<int64_t, kSide * kSide> square(int64_t tile, const View4& view, Size2 size,
                                            Size2 padding) const {
    const Position corner = tiles.position(tile);
    constexpr int64_t kOutside = INT64_MIN / 4;
    std::array<int64_t, kSide> rows;
    std::array<int64_t, kSide> columns;
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      const int64_t row = 4 * corner.row - padding.height + i;
      const int64_t column = 4 * corner.column - padding.width + i;
      rows[i] = row >= 0 && row < size.height ? view.index(corner.image, row, 0, 0) : kOutside;
      columns[i] = column >= 0 && column < size.width ? column * view.strides[2] : kOutside;
    }
    std::array<int64_t, kSide * kSide> offsets;
    for (size_t row = 0; row < kSide; ++row) {
      for (size_t column = 0; column < kSide; ++column)
        offsets[row * kSide + column] = rows[row] + columns[column];
    }
    return offsets;
  }

  TilePixels<6> input_pixels(const float* data, int64_t tile) const {
    return pixels<6>(data, inputs(tile));
  }
  TilePixels<4> output_pixels(const float* data, int64_t tile) const {
    return pixels<4>(data, outputs(tile));
  }

  template <size_t kSide>
  TilePixels<kSide> pixels(const float* data,
                           const std::array<int64_t, kSide * kSide>& offsets) const {
    TilePixels<kSide> all;
    all.padding = zeros.data();
    for (size_t i = 0; i < offsets.size(); ++i)
      all.pixels[i] = offsets[i] < 0 ? all.padding : data + offsets[i];
    return all;
  }

  /// The memory under tiles `first` to `end`, in order. There is none beyond the last tile.
  Stretches input_under(const float* in, int64_t first, int64_t end) const {
    return under(in, p.in, {p.rows.input, p.columns.input}, {p.rows.padding, p.columns.padding}, 6,
                 first, end);
  }
  Stretches output_under(const float* out, int64_t first, int64_t end) const {
    return under(out, p.out, {p.rows.output, p.columns.output}, 0, 4, first, end);
  }
  Stretches under(const float* data, const View4& view, Size2 size, Size2 padding, int64_t side,
                  int64_t first, int64_t end) const;

  const Correlation& p;
  Nhwc tiles;
  std::vector<float> zeros;
};

/// Tiles whose transforms are the rows of one set of Matrices.
///
/// The point at infinity gives only the fourth output along its axis. So a tile that hangs over the
/// bottom edge does not need the last six positions, and one over the right edge every sixth. On a
/// map of 7 x 7 that saves a sixth of the products. The tiles are sorted, so that those that need a
/// position are neighbouring rows.
class Block {
 public:
  struct Rows {
    int64_t first;
    int64_t count;
  };

  Block(const Tiling& tiling, int64_t first, int64_t end);

  int64_t first() const { return first_; }
  int64_t end() const { return first_ + count(); }
  int64_t count() const { return std::ssize(rows_); }
  int64_t row_of(int64_t tile) const { return rows_[tile - first_]; }

  int64_t mean_rows() const {
    return (25 * count() + 5 * rows_at(5).count + 6 * rows_at(30).count) / kPositions;
  }
  Rows rows_at(int64_t position) const {
    const int64_t first = position >= 30 ? ends_[OverBottom] : 0;
    Kind last = position >= 30 ? OverRight : OverBoth;
    if (position % 6 == 5) last = Inside;
    return {first, ends_[last] - first};
  }

 private:
  enum Kind : uint8_t { OverBottom, Inside, OverRight, OverBoth };

  int64_t first_;
  std::vector<int64_t> rows_;
  std::array<int64_t, 4> ends_ = {};
};

/// These transform `count` channels from `channel` on, into one row of each matrix, and fill the
/// last vector up. The first is B' x B, after the batchnorm if `norm` is not null. The second is
/// A dy A'.
void transform_inputs(const TilePixels<6>& tile, const Formula* norm, int64_t channel,
                      int64_t count, Matrices to);
void transform_gradients(const TilePixels<4>& tile, int64_t channel, int64_t count, Matrices to);

/// The three passes, for a variant that builds on them.
void forward(const ConvForward& call, const Context& context);
void data_gradient(const ConvDataGradient& call, const Context& context);
void weight_gradient(const ConvWeightGradient& call, const Context& context);

}  // namespace winograd

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
