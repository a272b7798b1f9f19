// Winograd's weight gradient: dw = G' [sum over tiles of (A dy A') * (B' x B)] G.
//
// A task owns a square of 64 outputs by 64 inputs, whose 36 sums fit in the core's cache, and
// transforms them back only at the end. Where there are few squares, each task transforms the tiles
// that it needs, a few at a time. Where there are many, that would repeat every transform many
// times, so a task takes many squares, and transforms a large block of tiles for all of them.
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

std::vector<Strip> strips_of(int64_t first, int64_t end) {
  std::vector<Strip> strips;
  for (; first < end; first += kSide) strips.emplace_back(first, kSide, end);
  return strips;
}

/// A block's transformed tiles, for one square.
struct Factors {
  const Block& block;
  Matrices upstream;  ///< [tile][output]
  Matrices inputs;    ///< [panel][tile][input]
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

  void run() const { across_* down_ <= 4 ? run_few_squares() : run_many_squares(); }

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

  static Matrices room_for_sums(Strip outputs, Strip inputs) {
    thread_local Scratch scratch;
    const int64_t size = outputs.count * inputs.width();
    return {scratch.floats(Matrices::floats_for(size)), size};
  }

  static float* room_for_factors(int64_t floats) {
    thread_local Scratch scratch;
    return scratch.floats(floats);
  }

  void run_few_squares() const {
    constexpr int64_t kTasks = 32;
    constexpr int64_t kLeastTiles = 144;  // A slice must be worth its copy of dw.
    const int64_t tiles = tiling_.count();
    const auto slices = static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::clamp<int64_t>(tiles / kLeastTiles, 1, ceil_div(kTasks, across_ * down_))));
    const int64_t height = square_height(slices);
    const int64_t down = ceil_div(p_.out_channels, height);
    const SlicedGradient dw(call_.dw, slices);
    parallel_for(slices * down * across_, [&](int64_t task) HWY_ATTR {
      const int64_t slice = task / (down * across_);
      sum_square({task / across_ % down * height, height, p_.out_channels},
                 {task % across_ * kSide, kSide, p_.in_channels}, tiles * slice / slices,
                 tiles * (slice + 1) / slices, dw.of(slice));
    });
    dw.add_up();
  }

  void sum_square(Strip outputs, Strip inputs, int64_t begin, int64_t end,
                  OutputView<float> dw) const {
    constexpr int64_t kBlockTiles = 36;
    const Matrices sums = room_for_sums(outputs, inputs);
    const Matrices upstream(room_for_factors(2 * Matrices::floats_for(kBlockTiles * kSide)),
                            kBlockTiles * outputs.width());
    const Matrices transformed(upstream.end(), kBlockTiles * inputs.width());
    for (int64_t first = begin; first < end; first += kBlockTiles) {
      const Block block(tiling_, first, std::min(end, first + kBlockTiles));
      transform_upstream(block, outputs, upstream);
      transform_input(block, inputs, transformed);
      const int64_t next_end = block.end() + block.count();
      multiply({block, upstream, transformed}, outputs, inputs, sums, first > begin,
               {tiling_.input_under(call_.x.data(), block.end(), next_end),
                tiling_.output_under(call_.dy.data(), block.end(), next_end)});
    }
    store_filters(outputs, inputs, sums, dw);
  }

  /// Each thread takes a rectangle of dw.
  void run_many_squares() const {
    const int64_t vectors = ceil_div(p_.out_channels, kWidestVector);
    const int64_t down = std::min<int64_t>(thread_count(), down_);
    const int64_t across = std::min(across_, ceil_div(thread_count(), down));
    parallel_for(down * across, [&](int64_t task) HWY_ATTR {
      const auto output_at = [&](int64_t i) {
        return std::min(p_.out_channels, vectors * i / down * kWidestVector);
      };
      const auto input_at = [&](int64_t i) {
        return std::min(p_.in_channels, across_ * i / across * kSide);
      };
      sum_squares(strips_of(output_at(task / across), output_at(task / across + 1)),
                  strips_of(input_at(task % across), input_at(task % across + 1)));
    });
  }

  void sum_squares(const std::vector<Strip>& all_outputs,
                   const std::vector<Strip>& all_inputs) const {
    const int64_t tiles = tiling_.count();
    const int64_t blocks =
        ceil_div(tiles, std::clamp<int64_t>(int64_t{160} * 256 / p_.in_channels, 64, 160));
    const int64_t size = ceil_div(tiles, blocks) * kSide;
    const Matrices upstream(
        room_for_factors((1 + std::ssize(all_inputs)) * Matrices::floats_for(size)), size);
    const auto transformed = [&](int64_t i) {
      return Matrices(upstream.end() + i * Matrices::floats_for(size), size);
    };
    OutputView<float> dw(call_.dw);
    for (int64_t index = 0; index < blocks; ++index, dw.accumulate = true) {
      const Block block(tiling_, tiles * index / blocks, tiles * (index + 1) / blocks);
      for (int64_t i = 0; i < std::ssize(all_inputs); ++i)
        transform_input(block, all_inputs[i], transformed(i));
      for (const Strip outputs : all_outputs) {
        transform_upstream(block, outputs, upstream);
        for (int64_t i = 0; i < std::ssize(all_inputs); ++i) {
          const Matrices sums = room_for_sums(outputs, all_inputs[i]);
          multiply({block, upstream, transformed(i)}, outputs, all_inputs[i], sums,
                   /*accumulate=*/false,
                   {Stretches{{upstream.at(1), upstream.end()}},
                    Stretches{{transformed(i).at(1), transformed(i).end()}}});
          store_filters(outputs, all_inputs[i], sums, dw);
        }
      }
    }
  }

  void transform_upstream(const Block& block, Strip outputs, Matrices to) const {
    for (int64_t tile = block.first(); tile < block.end(); ++tile) {
      transform_gradients(tiling_.output_pixels(call_.dy.data(), tile), outputs.first,
                          outputs.count, to.from(block.row_of(tile) * outputs.width()));
    }
  }

  void transform_input(const Block& block, Strip inputs, Matrices to) const {
    for (int64_t tile = block.first(); tile < block.end(); ++tile) {
      const TilePixels<6> x = tiling_.input_pixels(call_.x.data(), tile);
      for (int64_t c = 0; c < inputs.count; c += kPanelColumns) {
        const Strip panel(c, kPanelColumns, inputs.count);
        transform_inputs(x, reader_.formula(), inputs.first + c, panel.count,
                         to.from(c * block.count() + block.row_of(tile) * panel.width()));
      }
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
        multiply_plain({factors.upstream.at(position) + first * outputs.width(), 1, outputs.width(),
                        outputs.count, depth,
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
