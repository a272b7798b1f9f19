// The micro-kernel of tile-inl.h.
#include "kernels/cpu/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/tile.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/curves-inl.h"
#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kLineFloats = kLineBytes / sizeof(float);

/// The inner loop takes this many steps in a round,
/// and asks for a few cache lines of each PrefetchRange.
constexpr int kRoundSteps = 8;

/// Six sums are too few to hide the latency of a multiply-add, so a tile of one vector is taller.
constexpr int tile_rows(int64_t width) { return width == kLanes ? 9 : kTileRows; }

template <int kLines>
class Fetcher {
 public:
  Fetcher(const PrefetchRange& range, int64_t tiles, int64_t tile_rounds, const float* otherwise)
      : next_(reinterpret_cast<const char*>(range.first.empty() ? otherwise : range.first.data())),
        stride_(std::min(kLines * kLineBytes,
                         ceil_div(static_cast<int64_t>(range.first.size_bytes()),
                                  range.pitch > 0 ? tile_rounds : tiles * tile_rounds))),
        stretch_(next_),
        stretches_left_(range.pitch > 0 ? range.stretches : 0),
        pitch_(range.pitch * int64_t{sizeof(float)}) {}

  /// Of several stretches, each tile takes one.
  HWY_INLINE void begin_tile() {
    if (stretches_left_ == 0) return;
    stretches_left_ -= 1;
    next_ = stretch_;
    stretch_ += pitch_;
  }

  /// A narrow tile is bound by its loads, so it asks for no line that the next round would.
  template <int kVectors>
  HWY_INLINE void advance() {
#pragma GCC unroll 4
    for (int line = 0; line < kLines; ++line) {
      if (kVectors == 1 && line * kLineBytes >= stride_) break;
      __builtin_prefetch(next_ + line * kLineBytes, 0, /*into the second cache=*/2);
    }
    next_ += stride_;
  }

 private:
  const char* next_;
  int64_t stride_;
  const char* stretch_;
  int64_t stretches_left_;
  int64_t pitch_;
};

struct Fetchers {
  Fetcher<4> first;
  Fetcher<2> second;
};

/// Fetches what a later tile's epilogue will touch, a row in each round. Asked for all at once, the
/// lines would fill the core's queue of misses, and hold the multiplications up.
class EpilogueFetcher {
 public:
  explicit EpilogueFetcher(const Product& product) : rows_(product.rows) {
    const float* data = product.is_far || product.accumulate ? product.data : nullptr;
    for (const float* tensor :
         {data, product.residual, product.also_read[0], product.also_read[1]}) {
      if (tensor != nullptr) tensors_[count_++] = tensor;
    }
  }

  /// After the last row come the first rows of the next panel.
  HWY_INLINE void aim_at(int64_t first_row, int64_t rows) {
    next_ = first_row;
    end_ = count_ > 0 ? first_row + rows : first_row;
  }

  template <int kVectors>
  HWY_INLINE bool advance() {
    if (next_ == end_) return false;
    const int64_t rows = std::ssize(rows_);
    const int64_t place = next_ < rows ? rows_[next_] : rows_[next_ - rows] + kPanelColumns;
    next_ += 1;
#pragma GCC unroll 1
    for (int i = 0; i < count_; ++i) {
#pragma GCC unroll 4
      for (int64_t column = 0; column < kVectors * kLanes; column += kLineFloats)
        fetch(tensors_[i], place + column);
    }
    return true;
  }

 private:
  std::span<const int64_t> rows_;
  const float* tensors_[4] = {};
  int count_ = 0;
  int64_t next_ = 0;
  int64_t end_ = 0;
};

/// Which neighbours in the left matrix are adjacent in memory. Knowing that saves the instructions
/// that would work out their addresses, which compete with the multiplications.
enum class Adjacent : uint8_t { Neither, Steps, Rows };

/// sum + a * b, in sum's own register. Left to choose, g++ puts results in the factors' registers,
/// and in an unrolled loop then runs out of them.
HWY_INLINE hn::Vec<Floats> add_product(hn::Vec<Floats> sum, hn::Vec<Floats> a, hn::Vec<Floats> b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  return hn::MulAdd(a, b, sum);
#endif
}

// The unroll pragmas turn the small arrays into named values, which can then live in registers.
template <int kRows, int kVectors>
struct Tile {
  using Vector = hn::Vec<Floats>;

  /// Sets each sum to change(sum, row, column).
  template <class Change>
  HWY_INLINE void update(const Change& change) {
#pragma GCC unroll 9
    for (int m = 0; m < kRows; ++m) {
#pragma GCC unroll 4
      for (int n = 0; n < kVectors; ++n) sums[m][n] = change(sums[m][n], m, n * kLanes);
    }
  }

  HWY_INLINE void add_step(const float* const (&left)[kRows], int64_t at, const float* right) {
    Vector b[kVectors];
#pragma GCC unroll 4
    for (int n = 0; n < kVectors; ++n) b[n] = hn::LoadU(Floats(), right + n * kLanes);
    update([&](Vector sum, int m, int64_t column) HWY_ATTR {
      return add_product(sum, hn::Set(Floats(), left[m][at]), b[column / kLanes]);
    });
  }

  template <Adjacent kAdjacent>
  HWY_INLINE void multiply(const LeftMatrix& left, int64_t first_row, const float* right,
                           Fetchers& ahead, EpilogueFetcher& epilogue) {
    constexpr int64_t kWidth = kVectors * kLanes;
    const int64_t step = kAdjacent == Adjacent::Steps ? 1 : left.step;
    const float* rows[kRows];
#pragma GCC unroll 9
    for (int m = 0; m < kRows; ++m)
      rows[m] = left.data +
                (kAdjacent == Adjacent::Rows ? left.rows[first_row] + m : left.rows[first_row + m]);
    update([](Vector, int, int64_t) HWY_ATTR { return hn::Zero(Floats()); });
    ahead.first.begin_tile();
    ahead.second.begin_tile();

    for (int64_t at : left.runs) {
      for (const float* end = right + left.run_length * kWidth; right != end;) {
        ahead.first.advance<kVectors>();
        ahead.second.advance<kVectors>();
        epilogue.advance<kVectors>();
        if (kAdjacent != Adjacent::Neither && end - right >= kRoundSteps * kWidth) {
#pragma GCC unroll 8
          for (int i = 0; i < kRoundSteps; ++i, at += step, right += kWidth)
            add_step(rows, at, right);
          continue;
        }
        const float* round_end = right + std::min<int64_t>(kRoundSteps * kWidth, end - right);
#pragma GCC unroll 1
        for (; right != round_end; at += step, right += kWidth) add_step(rows, at, right);
      }
    }
  }

  HWY_INLINE void add_rows(const float* data, const int64_t* rows) {
    update([&](Vector sum, int m, int64_t column)
               HWY_ATTR { return sum + hn::LoadU(Floats(), data + rows[m] + column); });
  }

  HWY_INLINE void store(float* data, const int64_t* rows) {
    update([&](Vector sum, int m, int64_t column) HWY_ATTR {
      hn::StoreU(sum, Floats(), data + rows[m] + column);
      return sum;
    });
  }

  HWY_INLINE void finish(const Product& product, const int64_t* rows) {
    constexpr int64_t kSameRow[kRows] = {};
    if (product.accumulate) add_rows(product.data, rows);
    if (product.bias != nullptr) add_rows(product.bias, kSameRow);
    if (product.residual != nullptr) add_rows(product.residual, rows);
    if (const Activation activation = product.activation; activation.slope == 0) {
      update([](Vector sum, int, int64_t)
                 HWY_ATTR { return rectify(Floats(), sum, Activation::relu()); });
    } else if (activation.slope != 1) {
      update([=](Vector sum, int, int64_t) HWY_ATTR { return rectify(Floats(), sum, activation); });
    }
    store(product.data, rows);
  }

  Vector sums[kRows][kVectors];
};

/// Tile::finish, for a panel whose last vector overhangs the product.
template <int kVectors>
HWY_NOINLINE void finish_ragged(const float* sums, std::span<const int64_t> rows, int64_t columns,
                                const Product& shared) {
  const Product product = shared;  // On the stack, its fields can stay in registers.
  for (const int64_t row : rows) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < kVectors * kLanes; column += kLanes) {
      const int64_t count = column + kLanes < kVectors * kLanes ? kLanes : columns - column;
      auto sum = hn::LoadU(Floats(), sums + column);
      if (product.accumulate) sum = sum + load_first(count, product.data + row + column);
      if (product.bias != nullptr) sum = sum + load_first(count, product.bias + column);
      if (product.residual != nullptr)
        sum = sum + load_first(count, product.residual + row + column);
      if (product.activation.slope != 1) sum = rectify(Floats(), sum, product.activation);
      store_first(count, sum, product.data + row + column);
    }
    sums += kPanelColumns;
  }
}

/// From `row` on, in tiles of kRows, and what is left in ever lower tiles.
template <int kRows, int kVectors, Adjacent kAdjacent = Adjacent::Neither>
[[gnu::flatten]] HWY_NOINLINE void multiply_rows(const LeftMatrix left, int64_t row,
                                                 const Panel panel, const Product& product,
                                                 Fetchers& fetchers) {
  Fetchers ahead = fetchers;
  EpilogueFetcher epilogue(product);
  for (; row + kRows <= std::ssize(left.rows); row += kRows) {
    const int64_t* rows = &product.rows[row];
    epilogue.aim_at(row + kRows, kRows);
    Tile<kRows, kVectors> tile{};
    tile.template multiply<kAdjacent>(left, row, panel.data, ahead, epilogue);
    while (epilogue.advance<kVectors>()) continue;
    if (panel.columns == kVectors * kLanes) {
      tile.finish(product, rows);
    } else {
      float sums[kRows * kPanelColumns];
      tile.update([&](hn::Vec<Floats> sum, int m, int64_t column) HWY_ATTR {
        hn::StoreU(sum, Floats(), sums + m * kPanelColumns + column);
        return sum;
      });
      finish_ragged<kVectors>(sums, {rows, kRows}, panel.columns, product);
    }
    if (product.activation.is_curved())
      apply_curve(product.activation.curve, product.data, {rows, kRows}, panel.columns);
    if (product.on_stored != nullptr) (*product.on_stored)({rows, kRows});
  }
  fetchers = ahead;
  if constexpr (kRows > 1) {
    if (row < std::ssize(left.rows))
      multiply_rows<std::max(1, kRows - 2), kVectors>(left, row, panel, product, fetchers);
  }
}

/// With the narrowest tile that covers the panel.
template <int kVectors = kMaxTileVectors>
void multiply_piece(const LeftMatrix& left, const Panel& panel, const Product& product,
                    Fetchers& ahead) {
  if constexpr (kVectors > 1) {
    if (panel.width() < kVectors * kLanes)
      return multiply_piece<kVectors - 1>(left, panel, product, ahead);
  }
  constexpr int kRows = tile_rows(kVectors * kLanes);
  if (left.step == 1)
    return multiply_rows<kRows, kVectors, Adjacent::Steps>(left, 0, panel, product, ahead);
  if (left.rows.back() - left.rows.front() == std::ssize(left.rows) - 1)
    return multiply_rows<kRows, kVectors, Adjacent::Rows>(left, 0, panel, product, ahead);
  multiply_rows<kRows, kVectors>(left, 0, panel, product, ahead);
}

/// Cuts a long sum into pieces, so that a piece of the panel stays in the first cache while all the
/// rows pass it. A piece is a part of one run, or several whole runs.
void multiply_in_pieces(const LeftMatrix& left, Panel panel, const Product& product,
                        int64_t piece_depth, Fetchers& ahead) {
  const int64_t runs = std::ssize(left.runs);
  const int64_t piece_runs = std::max<int64_t>(1, piece_depth / left.run_length);
  const int64_t length =
      round_up(ceil_div(left.run_length, ceil_div(left.run_length, piece_depth)), kRoundSteps);
  Product sums{.data = product.data,
               .rows = product.rows,
               .accumulate = product.accumulate,
               .is_far = product.is_far};
  for (int64_t run = 0; run < runs; run += piece_runs) {
    for (int64_t done = 0; done < left.run_length; done += length) {
      const LeftMatrix piece{left.data + done * left.step, left.rows,
                             left.runs.subspan(run, std::min(piece_runs, runs - run)),
                             std::min(length, left.run_length - done), left.step};
      if (run + piece_runs >= runs && done + length >= left.run_length) {
        sums = {sums.data,    sums.rows,          sums.accumulate,
                product.bias, product.activation, product.residual,
                sums.is_far,  product.on_stored,  product.also_read};
      }
      multiply_piece(piece, panel, sums, ahead);
      panel.data += std::ssize(piece.runs) * piece.run_length * panel.width();
      sums.accumulate = true;
      sums.is_far = false;
    }
  }
}

/// The most cache lines that a Stream gets in a round.
constexpr int kStreamLines = 3;

HWY_INLINE void advance(Streams& streams) {
#pragma GCC unroll 3
  for (Stream& stream : streams) {
    if (stream.step == 0) continue;
#pragma GCC unroll 3
    for (int line = 0; line < kStreamLines; ++line) fetch(stream.next, line * kLineFloats);
    stream.next += stream.step;
  }
}

/// As multiply_rows().
template <int kRows, int kVectors, Adjacent kAdjacent>
[[gnu::flatten]] HWY_NOINLINE void multiply_plain_rows(const PlainProduct& p, int64_t row,
                                                       Streams& streams) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t step = kAdjacent == Adjacent::Steps ? 1 : p.left_step;
  const int64_t left_stride = kAdjacent == Adjacent::Rows ? 1 : p.left_stride;
  for (; row + kRows <= p.rows; row += kRows) {
    const float* left[kRows];
    int64_t places[kRows];
#pragma GCC unroll 6
    for (int m = 0; m < kRows; ++m) {
      left[m] = p.left + (row + m) * left_stride;
      places[m] = (row + m) * p.stride;
    }
    Tile<kRows, kVectors> tile{};
    const float* right = p.right;
    int64_t at = 0;
    for (int64_t rounds = p.depth / kRoundSteps; rounds > 0; --rounds) {
      advance(streams);
#pragma GCC unroll 8
      for (int i = 0; i < kRoundSteps; ++i, at += step, right += kWidth)
        tile.add_step(left, at, right);
    }
#pragma GCC unroll 1
    for (int64_t rest = p.depth % kRoundSteps; rest > 0; --rest, at += step, right += kWidth)
      tile.add_step(left, at, right);
    if (p.accumulate) tile.add_rows(p.data, places);
    tile.store(p.data, places);
  }
  if constexpr (kRows > 1) {
    if (row < p.rows)
      multiply_plain_rows<std::max(1, kRows - 2), kVectors, kAdjacent>(p, row, streams);
  }
}

template <int kVectors = kMaxTileVectors>
HWY_INLINE void multiply_plain_panel(const PlainProduct& product, Streams& ahead) {
  if constexpr (kVectors > 1) {
    if (product.width < kVectors * kLanes)
      return multiply_plain_panel<kVectors - 1>(product, ahead);
  }
  if (product.left_step == 1)
    return multiply_plain_rows<kTileRows, kVectors, Adjacent::Steps>(product, 0, ahead);
  multiply_plain_rows<kTileRows, kVectors, Adjacent::Rows>(product, 0, ahead);
}

}  // namespace

int64_t Stream::step_for(int64_t floats, int64_t rows, int64_t depth) {
  const int64_t rounds = std::max<int64_t>(1, rows / kTileRows * (depth / kRoundSteps));
  return std::min(kStreamLines * kLineFloats, ceil_div(floats, rounds));
}

void multiply_plain(const PlainProduct& product, Streams& ahead) {
  multiply_plain_panel(product, ahead);
}

void pack_panel(const float* from, int64_t depth, int64_t depth_stride, int64_t columns,
                int64_t column_stride, float* to) {
  const int64_t width = round_up(columns, kLanes);
  if (columns < width && column_stride != 1) std::fill_n(to, depth * width, 0.0F);
  if (depth_stride == 1 && column_stride != 1)  // NOLINTNEXTLINE(*-suspicious-call-argument)
    return transpose(from, columns, depth, column_stride, to, width);
  for (int64_t row = 0; row < depth; ++row, from += depth_stride, to += width) {
    if (column_stride != 1) {
      for (int64_t column = 0; column < columns; ++column)
        to[column] = from[column * column_stride];
      continue;
    }
    const int64_t last = width - kLanes;
    for (int64_t column = 0; column < last; column += kLanes)
      hn::StoreU(hn::LoadU(Floats(), from + column), Floats(), to + column);
    hn::StoreU(load_first(columns - last, from + last), Floats(), to + last);
  }
}

void multiply_panel(const LeftMatrix& left, const Panel& panel, const Product& product,
                    const Lookahead& ahead) {
  const int64_t piece_depth = kPieceFloats / std::max(panel.width(), int64_t{32});
  const int64_t depth = std::ssize(left.runs) * left.run_length;
  const int64_t tiles = ceil_div(std::ssize(left.rows), tile_rows(panel.width()));
  const int64_t rounds =
      std::max<int64_t>(1, std::ssize(left.runs) * ceil_div(left.run_length, kRoundSteps));
  if (tiles == 0) return;
  Fetchers fetchers{{ahead.first, tiles, rounds, panel.data},
                    {ahead.second, tiles, rounds, panel.data}};
  if (2 * depth <= 3 * piece_depth) return multiply_piece(left, panel, product, fetchers);
  multiply_in_pieces(left, panel, product, piece_depth, fetchers);
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
