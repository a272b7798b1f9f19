// Winograd's weight gradient: dw = G' [sum over tiles of (A dy A') * (B' x B)] G.
//
// A task owns a square of 64 outputs by 64 inputs, whose 36 sums fit in the core's cache. It
// transforms a few tiles at a time and adds their products,
// and transforms the sums back only at the end.
#include <bit>
#include "kernels/conv/cpu/winograd_shapes.h"
#include "kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/winograd_weight_gradient.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

using winograd::kPositions;
using winograd::Matrices;
using winograd::Vector;

constexpr int64_t kSide = 64;
constexpr int64_t kBlockTiles = 24;

struct Square {
  int64_t first_output;
  int64_t outputs;
  int64_t first_input;
  int64_t inputs;
};

/// `sums` are [output][input].
[[gnu::flatten]] HWY_NOINLINE void store_filters(const Correlation& p, const Square square,
                                                 const Matrices sums, const OutputView<float> dw) {
  const int64_t tap_stride = p.in_channels;
  for (int64_t k = 0; k < square.outputs; ++k) {
    float* filter = dw.data + p.weight.index(square.first_output + k, 0, 0, square.first_input);
    for (int64_t c = 0; c < square.inputs; c += kLanes) {
      winograd::transform<6, 3, winograd::collect_filter>(
          [&](int64_t position)
              HWY_ATTR { return hn::LoadU(Floats(), sums.at(position) + k * square.inputs + c); },
          [&](int64_t tap, Vector value)
              HWY_ATTR { store(Floats(), value, filter + tap * tap_stride + c, dw.accumulate); });
    }
  }
}

/// dy goes to [tile][output], and x to panels that are kBlockTiles deep.
void transform_tiles(const winograd::Tiling& tiling, const ConvWeightGradient& call,
                     const Square& square, int64_t first, int64_t count, const Matrices& upstream,
                     const Matrices& inputs) {
  for (int64_t tile = 0; tile < count; ++tile) {
    winograd::transform_pixels<4, winograd::evaluate<4>>(
        tiling.pixels(call.dy.data(), tiling.outputs(first + tile)), square.first_output,
        square.outputs, upstream, tile * square.outputs);
    const auto pixels = tiling.pixels(call.x.data(), tiling.inputs(first + tile));
    for (int64_t c = 0; c < square.inputs; c += kPanelColumns) {
      const int64_t width = std::min(kPanelColumns, square.inputs - c);
      winograd::transform_pixels<6, winograd::input_transform>(
          pixels, square.first_input + c, width, inputs, c * kBlockTiles + tile * width);
    }
  }
}

void sum_square(const winograd::Tiling& tiling, const ConvWeightGradient& call,
                const Square& square, int64_t first_tile, int64_t end_tile, OutputView<float> dw) {
  thread_local Scratch scratch;
  const Matrices sums(scratch.floats(Matrices::floats_for(kSide * kSide) +
                                     2 * Matrices::floats_for(kBlockTiles * kSide)),
                      square.outputs * square.inputs);
  const Matrices upstream(sums.end(), kBlockTiles * square.outputs);
  const Matrices inputs(upstream.end(), kBlockTiles * square.inputs);
  const std::vector<int64_t> left_rows = multiples_of(1, square.outputs);
  const std::vector<int64_t> sum_rows = multiples_of(square.inputs, square.outputs);
  const int64_t panels = ceil_div(square.inputs, kPanelColumns);

  for (int64_t first = first_tile; first < end_tile; first += kBlockTiles) {
    const int64_t count = std::min(kBlockTiles, end_tile - first);
    transform_tiles(tiling, call, square, first, count, upstream, inputs);
    const Lookahead ahead{
        channels_of(tiling.new_input(call.x.data(), first + count, first + 2 * count),
                    tiling.p.in_channels, square.first_input, square.inputs),
        channels_of(tiling.new_output(call.dy.data(), first + count, first + 2 * count),
                    tiling.p.out_channels, square.first_output, square.outputs)};

    for (int64_t part = 0, parts = kPositions * panels; part < parts; ++part) {
      const int64_t position = part / panels;
      const int64_t c = part % panels * kPanelColumns;
      multiply_panel(
          {upstream.at(position), left_rows, kOneRun, count, square.outputs},
          {inputs.at(position) + c * kBlockTiles, std::min(kPanelColumns, square.inputs - c)},
          {sums.at(position) + c, sum_rows, first > first_tile}, ahead.part(part, parts));
    }
  }
  store_filters(tiling.p, square, sums, dw);
}

void weight_gradient(const ConvWeightGradient& call, const Context& /*context*/) {
  constexpr int64_t kTasks = 32;
  constexpr int64_t kLeastTiles = 144;  // A slice must be worth its copy of dw.
  const Correlation p = forward_correlations(call.problem).front();
  const winograd::Tiling tiling(p);
  const int64_t across = ceil_div(p.in_channels, kSide);
  const int64_t squares = across * ceil_div(p.out_channels, kSide);
  const auto slices = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(tiling.count() / kLeastTiles, 1, ceil_div(kTasks, squares))));
  // Unlike the slices, the squares leave the bits alone, so they may shrink to serve more threads.
  int64_t height = kSide;
  while (height > kWidestVector &&
         slices * across * ceil_div(p.out_channels, height) < thread_count())
    height /= 2;
  const int64_t down = ceil_div(p.out_channels, height);

  const SlicedGradient dw(call.dw, slices);
  parallel_for(slices * down * across, [&](int64_t task) HWY_ATTR {
    const int64_t slice = task / (down * across);
    const int64_t output = task / across % down * height;
    const int64_t input = task % across * kSide;
    const Square square{output, std::min(height, p.out_channels - output), input,
                        std::min(kSide, p.in_channels - input)};
    sum_square(tiling, call, square, tiling.count() * slice / slices,
               tiling.count() * (slice + 1) / slices, dw.of(slice));
  });
  dw.add_up();
}

}  // namespace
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
     .tolerance = 5e-5,  // Its sums are long, and the last transform magnifies their rounding.
     .example = winograd_example<ConvWeightGradient>,
     .is_worthwhile = winograd_pays});

}  // namespace
}  // namespace fovea::kernels
#endif
