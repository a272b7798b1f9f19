// The bodies of winograd_tiles-inl.h.
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/winograd_tiles.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace winograd {
namespace {

/// change(values, pixel, c) is applied to each vector as it is read.
template <size_t kSide, Line<6> (*kAlong)(const Line<kSide>&), class Change>
[[gnu::flatten]] HWY_NOINLINE void transform_vectors(const TilePixels<kSide>& tile, int64_t offset,
                                                     int64_t channel, int64_t count,
                                                     const Matrices to, const Change change) {
  for (int64_t c = 0; c < count; c += kLanes) {
    transform<kSide, 6, kAlong>(
        [&](int64_t i) HWY_ATTR {
          return change(hn::LoadU(Floats(), tile.pixels[i] + offset + c), i, channel + c);
        },
        [&](int64_t position, Vector value) HWY_ATTR { store_ahead(value, to.at(position) + c); });
  }
}

/// The last few channels are first copied, so that nothing is read past the end of a tensor.
template <size_t kSide, Line<6> (*kAlong)(const Line<kSide>&), class Change>
void transform_pixels(const TilePixels<kSide>& tile, int64_t channel, int64_t count,
                      const Matrices to, const Change& change) {
  const int64_t whole = count / kLanes * kLanes;
  transform_vectors<kSide, kAlong>(tile, channel, channel, whole, to, change);
  if (whole == count) return;
  HWY_ALIGN float tails[kSide * kSide][kLanes];
  TilePixels<kSide> copy = tile;
  for (size_t i = 0; i < copy.pixels.size(); ++i) {
    hn::Store(load_first(count - whole, tile.pixels[i] + channel + whole), Floats(), tails[i]);
    copy.pixels[i] = tails[i];
  }
  transform_vectors<kSide, kAlong>(copy, 0, channel + whole, kLanes, to.from(whole), change);
}

struct Unchanged {
  HWY_INLINE Vector operator()(Vector values, int64_t /*pixel*/, int64_t /*c*/) const {
    return values;
  }
};

/// The padding must stay zero, whatever the batchnorm would make of a zero.
template <bool kIsRelu>
struct Normalised {
  HWY_INLINE Vector operator()(Vector values, int64_t pixel, int64_t c) const {
    const Floats d;
    const Vector z = formula.scaled(d, values, c);
    const Vector y =
        kIsRelu ? rectify(d, z, Activation::relu())
                : hn::IfThenElse(hn::Lt(z, hn::Zero(d)), times(formula.activation.slope, z), z);
    return times(is_inside[pixel], y);
  }

  Formula formula;
  const float* is_inside;
};

}  // namespace

Prefetcher::Prefetcher(std::array<Stretches, 3> wanted, int64_t products, int64_t rows,
                       int64_t depth)
    : wanted_(std::move(wanted)) {
  for (size_t i = 0; i < streams_.size(); ++i) {
    int64_t floats = 0;
    for (const std::span<const float> stretch : wanted_[i]) floats += std::ssize(stretch);
    // A stream moves to its next stretch only between products, and so loses half of one for each.
    const int64_t useful = std::max(products / 2, products - std::ssize(wanted_[i]) / 2 - 1);
    streams_[i].step = Stream::step_for(floats, useful * rows, depth);
    move_on(i);
  }
}

void Prefetcher::move_on(size_t stream) {
  if (begun_[stream] == wanted_[stream].size()) {
    streams_[stream].step = 0;
    return;
  }
  const std::span<const float> stretch = wanted_[stream][begun_[stream]++];
  streams_[stream].next = stretch.data();
  ends_[stream] = stretch.data() + stretch.size();
}

Stretches Tiling::under(const float* data, const View4& view, Size2 size, Size2 padding,
                        int64_t side, int64_t first, int64_t end) const {
  Stretches all;
  end = data != nullptr ? std::min(end, count()) : first;
  for (int64_t tile = first, across = 0; tile < end; tile += across) {
    const Position corner = tiles.position(tile);
    across = std::min(end - tile, tiles.width - corner.column);
    const int64_t top = 4 * corner.row - padding.height;
    const int64_t left = 4 * corner.column - padding.width;
    const auto pixel = [&](int64_t row, int64_t column) {
      return data + view.index(corner.image, row, std::clamp<int64_t>(column, 0, size.width), 0);
    };
    for (int64_t row = std::max<int64_t>(top, 0); row < std::min(top + side, size.height); ++row) {
      const float* from = pixel(row, left);
      const float* to = pixel(row, left + 4 * (across - 1) + side);
      const bool goes_on = !all.empty() && from >= all.back().data() &&
                           from <= all.back().data() + all.back().size();
      if (!goes_on) all.emplace_back(from, to);
      all.back() = {all.back().data(), std::max(to, all.back().data() + all.back().size())};
    }
  }
  return all;
}

Block::Block(const Tiling& tiling, int64_t first, int64_t end) : first_(first), rows_(end - first) {
  const bool hangs_down = tiling.p.rows.output % 4 != 0;
  const bool hangs_right = tiling.p.columns.output % 4 != 0;
  Position at = tiling.tiles.position(first);
  for (int64_t& kind : rows_) {
    const bool is_over_bottom = hangs_down && at.row + 1 == tiling.tiles.height;
    const bool is_over_right = hangs_right && at.column + 1 == tiling.tiles.width;
    kind = is_over_right ? OverRight : Inside;
    if (is_over_bottom) kind = is_over_right ? OverBoth : OverBottom;
    ends_[kind] += 1;
    if (++at.column < tiling.tiles.width) continue;
    at = {0, at.row + 1 < tiling.tiles.height ? at.row + 1 : 0, 0, 0};
  }
  // A counting sort: the counts become each kind's first row, and then its end.
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), int64_t{0});
  for (int64_t& row : rows_) row = ends_[row]++;
}

void transform_inputs(const TilePixels<6>& tile, const Formula* norm, int64_t channel,
                      int64_t count, Matrices to) {
  const auto through = [&](const auto& change) HWY_ATTR {
    transform_pixels<6, input_transform>(tile, channel, count, to, change);
  };
  if (norm == nullptr) return through(Unchanged());
  float is_inside[kPositions];
  for (int64_t i = 0; i < kPositions; ++i) is_inside[i] = tile.pixels[i] != tile.padding ? 1 : 0;
  if (norm->activation.slope == 0) return through(Normalised<true>{*norm, is_inside});
  through(Normalised<false>{*norm, is_inside});
}

void transform_gradients(const TilePixels<4>& tile, int64_t channel, int64_t count, Matrices to) {
  transform_pixels<4, evaluate<4>>(tile, channel, count, to, Unchanged());
}

}  // namespace winograd
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
