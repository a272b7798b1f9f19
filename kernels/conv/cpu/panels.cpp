// The weight gradient as a blocked matrix product, dw = dy' x patches. It serves the 1x1 and
// strided layers, whose inputs are too wide to be read a few channels at a time as `direct` does.
//
// A task owns a block of dw. For each run of pixels it copies its part of both factors into the
// cache, reading whole rows, and then uses each copied value hundreds of times.
#include "kernels/conv/cpu/band.h"
#include "kernels/cpu/scratch.h"
#include "kernels/example.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/panels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/shared-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kRunPixels = 112;
constexpr int64_t kBlockSide = 256;

struct Block {
  int64_t first_output;
  int64_t outputs;
  int64_t first_element;
  int64_t elements;

  /// Not a power of two, so that a column does not crowd one set of the cache.
  int64_t pitch() const { return round_up(outputs, kWidestVector) + kWidestVector; }
};

HWY_INLINE void copy_floats(const float* from, int64_t count, float* to) {
  for_each_vector(
      0, count, [=](auto d, int64_t i) HWY_ATTR { hn::StoreU(hn::LoadU(d, from + i), d, to + i); });
}

/// Copies the block's elements of some pixels' patches, as panels that are kRunPixels deep.
void pack_patches(const Correlation& p, const float* x, const Block& block, int64_t first_pixel,
                  int64_t pixels, float* panels) {
  struct Piece {
    int64_t r, s, channel, column, count, width;
  };
  std::vector<Piece> pieces;  // Each lies within one tap and one panel.
  for (int64_t column = 0; column < block.elements; column += pieces.back().count) {
    const int64_t tap = (block.first_element + column) / p.in_channels;
    const int64_t channel = (block.first_element + column) % p.in_channels;
    const int64_t width =
        std::min(kPanelColumns, block.elements - column / kPanelColumns * kPanelColumns);
    pieces.push_back({tap / p.columns.taps, tap % p.columns.taps, channel, column,
                      std::min(p.in_channels - channel, width - column % kPanelColumns), width});
  }
  for (int64_t i = 0; i < pixels; ++i) {
    const Position out =
        Nhwc{p.batch, p.rows.output, p.columns.output, 1}.position(first_pixel + i);
    for (const Piece& piece : pieces) {
      const int64_t row = p.rows.input_at(out.row, piece.r);
      const int64_t column = p.columns.input_at(out.column, piece.s);
      float* to = panels + piece.column / kPanelColumns * kPanelColumns * kRunPixels +
                  i * piece.width + piece.column % kPanelColumns;
      if (p.rows.inside(row) && p.columns.inside(column)) {
        copy_floats(x + p.in.index(out.image, row, column, piece.channel), piece.count, to);
      } else {
        std::fill_n(to, piece.count, 0.0F);
      }
    }
  }
}

/// What the run from that pixel on will copy.
Lookahead next_run(const Correlation& p, const ConvWeightGradient& call, const Block& block,
                   int64_t first_pixel) {
  const int64_t pixels = std::min(kRunPixels, p.pixels() - first_pixel);
  if (pixels == 0) return {};
  const auto dy = call.dy.values().subspan(first_pixel * p.out_channels, pixels * p.out_channels);
  const auto x = input_under(p, call.x.data(), first_pixel / p.columns.output,
                             ceil_div(first_pixel + pixels, p.columns.output));
  const int64_t inputs = std::min(block.elements, p.in_channels);
  return {
      channels_of(dy, p.out_channels, block.first_output, block.outputs),
      channels_of(x, p.in_channels,
                  std::min(block.first_element % p.in_channels, p.in_channels - inputs), inputs)};
}

void sum_block(const Correlation& p, const ConvWeightGradient& call, const Block& block,
               int64_t first_pixel, int64_t end_pixel, OutputView<float> dw) {
  thread_local Scratch scratch;
  float* left = scratch.floats(kRunPixels * (block.pitch() + kBlockSide));
  float* panels = left + kRunPixels * block.pitch();
  const std::vector<int64_t> left_rows = multiples_of(1, block.outputs);
  const std::vector<int64_t> dw_rows = multiples_of(p.patch_size(), block.outputs);
  const int64_t panel_count = ceil_div(block.elements, kPanelColumns);

  for (int64_t pixel = first_pixel; pixel < end_pixel; pixel += kRunPixels) {
    const int64_t pixels = std::min(kRunPixels, end_pixel - pixel);
    const float* dy = call.dy.data() + pixel * p.out_channels + block.first_output;
    for (int64_t i = 0; i < pixels; ++i)
      copy_floats(dy + i * p.out_channels, block.outputs, left + i * block.pitch());
    pack_patches(p, call.x.data(), block, pixel, pixels, panels);

    const Lookahead ahead = next_run(p, call, block, pixel + pixels);
    for (int64_t i = 0; i < panel_count; ++i) {
      const int64_t column = i * kPanelColumns;
      multiply_panel(
          {left, left_rows, kOneRun, pixels, block.pitch()},
          {panels + column * kRunPixels, std::min(kPanelColumns, block.elements - column)},
          {.data = dw.data + block.first_output * p.patch_size() + block.first_element + column,
           .rows = dw_rows,
           .accumulate = dw.accumulate || pixel > first_pixel,
           .is_far = pixel == first_pixel},
          ahead.part(i, panel_count));
    }
  }
}

void weight_gradient(const ConvWeightGradient& call, const Context& /*context*/) {
  constexpr int64_t kTasks = 32;
  constexpr int64_t kLeastRuns = 7;  // A slice must be worth its copy of dw.
  const Correlation p = forward_correlations(call.problem).front();
  const int64_t across = ceil_div(p.patch_size(), kBlockSide);
  const int64_t runs = ceil_div(p.pixels(), kRunPixels);
  const int64_t slices = std::clamp<int64_t>(
      runs / kLeastRuns, 1, ceil_div(kTasks, across * ceil_div(p.out_channels, kBlockSide)));
  // Unlike the slices, the blocks leave the bits alone, so they may follow the threads.
  const int64_t down = std::min(
      p.out_channels,
      std::max(ceil_div(p.out_channels, kBlockSide), ceil_div(thread_count(), across * slices)));

  const SlicedGradient dw(call.dw, slices);
  parallel_for(slices * down * across, [&](int64_t task) HWY_ATTR {
    const int64_t slice = task / (down * across);
    const int64_t row = task / across % down;
    const int64_t first_output = p.out_channels * row / down;
    const int64_t first_element = task % across * kBlockSide;
    const Block block{first_output, p.out_channels * (row + 1) / down - first_output, first_element,
                      std::min(kBlockSide, p.patch_size() - first_element)};
    sum_block(p, call, block, runs * slice / slices * kRunPixels,
              std::min(p.pixels(), runs * (slice + 1) / slices * kRunPixels), dw.of(slice));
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

bool supports(const ConvWeightGradient& call) {
  return call.problem.groups == 1 && call.problem.in_channels % kWidestVector == 0;
}

ConvWeightGradient example(Example& draw) {
  const bool is_long = draw.number() % 4 == 0;  // Long enough to be cut into slices.
  const int64_t window = is_long ? 1 : draw.pick({1, 2, 3});
  const int64_t inputs = 16 * draw.integer(1, is_long ? 2 : 5);
  const Shape input{2, is_long ? 43 : 2 + draw.size(6), is_long ? 40 : 2 + draw.size(6), inputs};
  const ConvGeometry geometry{.stride = {draw.integer(1, 2), 1},
                              .padding = draw.integer(0, window / 2)};
  const int64_t outputs = draw.number() % 8 == 1 ? 257 : draw.size(is_long ? 9 : 20);
  return ConvWeightGradient::example_for(
      ConvProblem::from(input, {outputs, window, window, inputs}, geometry), draw);
}

const Row<ConvWeightGradient> row({.name = "panels",
                                   .rung = 2,
                                   .supports = supports,
                                   .launch = FOVEA_SIMD(weight_gradient),
                                   .example = example,
                                   .is_worthwhile = [](const ConvWeightGradient& call) {
                                     return call.problem.in_channels >= 64;
                                   }});

}  // namespace
}  // namespace fovea::kernels
#endif
