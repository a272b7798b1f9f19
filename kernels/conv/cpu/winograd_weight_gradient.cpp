// Winograd's weight gradient: dw = G' [sum over tiles of (A dy A') * (B' x B)] G.
//
// A task owns a square of 64 outputs by 64 inputs, whose 36 sums fit in the core's cache, and
// transforms them back only at the end. Where there are few squares, each task transforms the tiles
// that it needs, a few at a time. Where there are many, that would repeat every transform many
// times, so the threads first transform a large block of tiles together.
#include <bit>

#include "kernels/conv/cpu/winograd_shapes.h"
#include "kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/winograd_weight_gradient.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/winograd_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace winograd {
namespace {

constexpr int64_t kSide = 64;

/// Up to kSide neighbouring channels.
struct Strip {
  Strip(int64_t first, int64_t most, int64_t channels)
      : first(first), count(std::min(most, channels - first)) {}

  int64_t width() const { return round_up(count, kLanes); }

  int64_t first;
  int64_t count;
};

/// A block's transformed tiles, for one square.
struct Factors {
  const Block& block;
  Matrices upstream;  ///< [tile][output]
  int64_t upstream_width;
  Matrices inputs;  ///< [panel][tile][input]
};

class WeightGradient {
 public:
  explicit WeightGradient(const ConvWeightGradient& call)
      : call_(call),
        p_(correlation_of_group(call.problem, 0)),
        reader_(&call.input_norm),
        tiling_(p_),
        across_(ceil_div(p_.in_channels, kSide)),
        down_(ceil_div(p_.out_channels, kSide)) {}

  void run() const { across_* down_ <= 4 ? run_own_blocks() : run_shared_blocks(); }

 private:
  /// Unlike a cut through the tiles, one through the outputs leaves the bits alone, so squares may
  /// shrink to serve more threads.
  int64_t square_height(int64_t slices) const {
    int64_t height = kSide;
    while (height > kWidestVector &&
           slices * across_ * ceil_div(p_.out_channels, height) < thread_count())
      height /= 2;
    return height;
  }

  /// Calls body(slice, outputs, inputs, sums) for each square of each slice of the tiles.
  template <class Body>
  void for_each_square(int64_t slices, const Body& body) const {
    const int64_t height = square_height(slices);
    const int64_t down = ceil_div(p_.out_channels, height);
    parallel_for(slices * down * across_, [&](int64_t task) HWY_ATTR {
      thread_local Scratch scratch;
      const Strip outputs(task / across_ % down * height, height, p_.out_channels);
      const Strip inputs(task % across_ * kSide, kSide, p_.in_channels);
      const int64_t size = outputs.count * inputs.width();
      body(task / (down * across_), outputs, inputs,
           Matrices(scratch.floats(Matrices::floats_for(size)), size));
    });
  }

  void run_own_blocks() const {
    constexpr int64_t kTasks = 32;
    constexpr int64_t kLeastTiles = 144;  // A slice must be worth its copy of dw.
    constexpr int64_t kBlockTiles = 36;
    const int64_t tiles = tiling_.count();
    const auto slices = static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::clamp<int64_t>(tiles / kLeastTiles, 1, ceil_div(kTasks, across_ * down_))));
    const SlicedGradient dw(call_.dw, slices);
    for_each_square(
        slices, [&](int64_t slice, Strip outputs, Strip inputs, Matrices sums) HWY_ATTR {
          thread_local Scratch scratch;
          const Matrices upstream(scratch.floats(2 * Matrices::floats_for(kBlockTiles * kSide)),
                                  kBlockTiles * outputs.width());
          const Matrices transformed(upstream.end(), kBlockTiles * inputs.width());
          const int64_t begin = tiles * slice / slices;
          const int64_t end = tiles * (slice + 1) / slices;
          for (int64_t first = begin; first < end; first += kBlockTiles) {
            const Block block(tiling_, first, std::min(end, first + kBlockTiles));
            for (int64_t tile = first; tile < block.end(); ++tile) {
              transform_upstream(tiling_.output_pixels(call_.dy.data(), tile), block.row_of(tile),
                                 outputs, upstream);
              transform_input(tiling_.input_pixels(call_.x.data(), tile), block, block.row_of(tile),
                              inputs, transformed);
            }
            const int64_t next_end = block.end() + block.count();
            multiply({block, upstream, outputs.width(), transformed}, outputs, inputs, sums,
                     first > begin,
                     {tiling_.input_under(call_.x.data(), block.end(), next_end),
                      tiling_.output_under(call_.dy.data(), block.end(), next_end)});
          }
          store_filters(outputs, inputs, sums, dw.of(slice));
        });
    dw.add_up();
  }

  void run_shared_blocks() const {
    constexpr int64_t kBlockTiles = 160;
    const int64_t tiles = tiling_.count();
    const int64_t blocks = ceil_div(tiles, kBlockTiles);
    const int64_t size = ceil_div(tiles, blocks) * kSide;
    const Tensor memory = Tensor::empty({down_ + across_, Matrices::floats_for(size)});
    const auto matrices_of = [&](int64_t strip) {
      return Matrices(memory.data() + strip * Matrices::floats_for(size), size);
    };
    OutputView<float> dw(call_.dw);
    for (int64_t index = 0; index < blocks; ++index, dw.accumulate = true) {
      const Block block(tiling_, tiles * index / blocks, tiles * (index + 1) / blocks);
      parallel_ranges(block.count(), 4, [&](int64_t begin, int64_t end) HWY_ATTR {
        for (int64_t tile = block.first() + begin; tile < block.first() + end; ++tile) {
          const TilePixels<4> dy = tiling_.output_pixels(call_.dy.data(), tile);
          const TilePixels<6> x = tiling_.input_pixels(call_.x.data(), tile);
          for (int64_t i = 0; i < down_; ++i)
            transform_upstream(dy, block.row_of(tile), {i * kSide, kSide, p_.out_channels},
                               matrices_of(i));
          for (int64_t i = 0; i < across_; ++i)
            transform_input(x, block, block.row_of(tile), {i * kSide, kSide, p_.in_channels},
                            matrices_of(down_ + i));
        }
      });
      for_each_square(1, [&](int64_t, Strip outputs, Strip inputs, Matrices sums) HWY_ATTR {
        const Strip whole(outputs.first / kSide * kSide, kSide, p_.out_channels);
        const Matrices upstream = matrices_of(outputs.first / kSide);
        const Matrices transformed = matrices_of(down_ + inputs.first / kSide);
        multiply({block, upstream.from(outputs.first % kSide), whole.width(), transformed}, outputs,
                 inputs, sums, /*accumulate=*/false,
                 {Stretches{{upstream.at(1), upstream.end()}},
                  Stretches{{transformed.at(1), transformed.end()}}});
        store_filters(outputs, inputs, sums, dw);
      });
    }
  }

  static void transform_upstream(const TilePixels<4>& dy, int64_t row, Strip outputs, Matrices to) {
    transform_gradients(dy, outputs.first, outputs.count, to.from(row * outputs.width()));
  }

  void transform_input(const TilePixels<6>& x, const Block& block, int64_t row, Strip inputs,
                       Matrices to) const {
    for (int64_t c = 0; c < inputs.count; c += kPanelColumns) {
      const Strip panel(c, kPanelColumns, inputs.count);
      transform_inputs(x, reader_.formula(), inputs.first + c, panel.count,
                       to.from(c * block.count() + row * panel.width()));
    }
  }

  static void multiply(const Factors& factors, Strip outputs, Strip inputs, Matrices sums,
                       bool accumulate, std::array<Stretches, 3> wanted_next) {
    Prefetcher ahead(std::move(wanted_next), kPositions * ceil_div(inputs.count, kPanelColumns),
                     outputs.count, factors.block.mean_rows());
    for (int64_t position = 0; position < kPositions; ++position) {
      const auto [first, depth] = factors.block.rows_at(position);
      for (int64_t c = 0; c < inputs.count; c += kPanelColumns) {
        const int64_t width = Strip(c, kPanelColumns, inputs.count).width();
        multiply_plain({factors.upstream.at(position) + first * factors.upstream_width, 1,
                        factors.upstream_width, outputs.count, depth,
                        factors.inputs.at(position) + c * factors.block.count() + first * width,
                        width, sums.at(position) + c, inputs.width(), accumulate},
                       ahead.streams());
      }
    }
  }

  /// `sums` are [output][input].
  [[gnu::flatten]] HWY_NOINLINE void store_filters(Strip outputs, Strip inputs, const Matrices sums,
                                                   const OutputView<float> dw) const {
    const int64_t tap_stride = p_.in_channels;
    HWY_ALIGN float filter[9][kSide];
    for (int64_t k = 0; k < outputs.count; ++k) {
      float* to = dw.data + p_.weight.index(outputs.first + k, 0, 0, inputs.first);
      for (int64_t c = 0; c < inputs.count; c += kLanes) {
        transform<6, 3, collect_filter>(
            [&](int64_t position)
                HWY_ATTR { return load_ahead(sums.at(position) + k * inputs.width() + c); },
            [&](int64_t tap, Vector value) HWY_ATTR {
              fetch(to, (18 + tap) * tap_stride + c);
              hn::Store(value, Floats(), filter[tap] + c);
            });
      }
      for (int64_t tap = 0; tap < 9; ++tap) {
        for_each_vector(0, inputs.count, [&](auto d, int64_t c) HWY_ATTR {
          store(d, hn::LoadU(d, filter[tap] + c), to + tap * tap_stride + c, dw.accumulate);
        });
      }
    }
  }

  const ConvWeightGradient& call_;
  Correlation p_;
  InputReader reader_;
  Tiling tiling_;
  int64_t across_;
  int64_t down_;
};

}  // namespace

void weight_gradient(const ConvWeightGradient& call, const Context& /*context*/) {
  WeightGradient(call).run();
}

}  // namespace winograd

using winograd::weight_gradient;

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(weight_gradient);

const Row<ConvWeightGradient> row(
    {.name = "winograd",
     .rung = 4,
     .supports = suits_winograd,
     .launch = FOVEA_SIMD(weight_gradient),
     .tolerance = kWinogradWeightTolerance,
     .example = fused_example<winograd_example<ConvWeightGradient>, FusesInputNorm>,
     .is_worthwhile = winograd_pays,
     .fuses_on_request = FusesInputNorm});

}  // namespace
}  // namespace fovea::kernels
#endif
