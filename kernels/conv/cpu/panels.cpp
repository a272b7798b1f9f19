// The weight gradient as a blocked matrix product, dw = dy' x patches. It serves the 1x1 and
// strided layers, whose inputs are too wide to be read a few channels at a time as `direct` does.
//
// A task owns a block of dw. For each run of pixels it packs one panel of the patches at a time,
// straight into the first cache, and then uses each packed value hundreds of times.
#include "kernels/conv/cpu/band.h"
#include "kernels/cpu/scratch.h"
#include "kernels/example.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/panels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/neighbours-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kRunPixels = 112;  // A panel of this depth stays in the first cache.
constexpr int64_t kBlockElements = 512;
constexpr int64_t kBlockOutputs = 256;

struct Block {
  int64_t first_output;
  int64_t outputs;
  int64_t first_element;
  int64_t elements;
};

/// Where the patches of a run of pixels start.
struct Run {
  Run(const Correlation& p, int64_t first_pixel, int64_t pixels) : pixels(pixels) {
    Position out = Nhwc{p.batch, p.rows.output, p.columns.output, 1}.position(first_pixel);
    for (int64_t i = 0; i < pixels; ++i) {
      rows[i] = p.rows.input_at(out.row, 0);
      columns[i] = p.columns.input_at(out.column, 0);
      starts[i] = p.in.index(out.image, rows[i], columns[i], 0);
      if (++out.column < p.columns.output) continue;
      out = out.row + 1 < p.rows.output ? Position{out.image, out.row + 1, 0, 0}
                                        : Position{out.image + 1, 0, 0, 0};
    }
  }

  int64_t pixels;
  int64_t rows[kRunPixels];
  int64_t columns[kRunPixels];
  int64_t starts[kRunPixels];
};

/// Copies `width` elements of each of the run's patches into a panel, a tap at a time.
[[gnu::flatten]] void pack_patches(const Correlation& p, const float* x, const InputReader& reader,
                                   const Run& run, int64_t first_element, int64_t width,
                                   float* panel) {
  for (int64_t done = 0, count = 0; done < width; done += count) {
    const int64_t tap = (first_element + done) / p.in_channels;
    const int64_t channel = (first_element + done) % p.in_channels;
    const int64_t down = tap / p.columns.taps * p.rows.dilation;
    const int64_t across = tap % p.columns.taps * p.columns.dilation;
    const int64_t offset = p.in.index(0, down, across, channel);
    count = std::min(p.in_channels - channel, width - done);
    for (int64_t i = 0; i < run.pixels; ++i) {
      float* to = panel + i * width + done;
      if (p.rows.inside(run.rows[i] + down) && p.columns.inside(run.columns[i] + across)) {
        reader.copy(x + (run.starts[i] + offset), channel, count, to);
      } else {
        std::fill_n(to, count, 0.0F);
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

/// A run's dy as the left matrix. A narrow panel does little with each value, and would wait for
/// rows that crowd one set of the cache, so for those the rows are copied to a better pitch.
LeftMatrix upstream_of(const float* dy, int64_t pitch, std::span<const int64_t> outputs,
                       int64_t pixels) {
  if (kPanelColumns >= 64) return {dy, outputs, kOneRun, pixels, pitch};
  thread_local Scratch scratch;
  const int64_t own_pitch = round_up(std::ssize(outputs), kWidestVector) + kWidestVector;
  float* copy = scratch.floats(kRunPixels * own_pitch);
  for (int64_t i = 0; i < pixels; ++i)
    copy_floats(dy + i * pitch, std::ssize(outputs), copy + i * own_pitch);
  return {copy, outputs, kOneRun, pixels, own_pitch};
}

void sum_block(const Correlation& p, const ConvWeightGradient& call, const InputReader& reader,
               const Block& block, int64_t first_pixel, int64_t end_pixel, OutputView<float> dw) {
  thread_local Scratch scratch;
  float* panel = scratch.floats(kRunPixels * kPanelColumns);
  const std::vector<int64_t> left_rows = multiples_of(1, block.outputs);
  const std::vector<int64_t> dw_rows = multiples_of(p.patch_size(), block.outputs);
  const int64_t panels = ceil_div(block.elements, kPanelColumns);

  for (int64_t pixel = first_pixel; pixel < end_pixel; pixel += kRunPixels) {
    const Run run(p, pixel, std::min(kRunPixels, end_pixel - pixel));
    const LeftMatrix dy = upstream_of(call.dy.data() + pixel * p.out_channels + block.first_output,
                                      p.out_channels, left_rows, run.pixels);

    const Lookahead ahead = next_run(p, call, block, pixel + run.pixels);
    for (int64_t i = 0; i < panels; ++i) {
      const int64_t element = block.first_element + i * kPanelColumns;
      const int64_t width = std::min(kPanelColumns, block.elements - i * kPanelColumns);
      pack_patches(p, call.x.data(), reader, run, element, width, panel);
      multiply_panel(dy, {panel, width},
                     {.data = dw.data + block.first_output * p.patch_size() + element,
                      .rows = dw_rows,
                      .accumulate = dw.accumulate || pixel > first_pixel,
                      .is_far = pixel == first_pixel},
                     ahead.part(i, panels));
    }
  }
}

void weight_gradient(const ConvWeightGradient& call, const Context& /*context*/) {
  constexpr int64_t kTasks = 32;
  constexpr int64_t kLeastRuns = 14;  // A slice must be worth its copy of dw.
  const Correlation p = forward_correlations(call.problem).front();
  const int64_t across = ceil_div(p.patch_size(), kBlockElements);
  const auto first_element_of = [&](int64_t column) {  // The blocks are equally wide.
    return p.patch_size() / kWidestVector * column / across * kWidestVector;
  };
  const int64_t runs = ceil_div(p.pixels(), kRunPixels);
  const int64_t slices = std::clamp<int64_t>(
      runs / kLeastRuns, 1, ceil_div(kTasks, across * ceil_div(p.out_channels, kBlockOutputs)));
  // Unlike the slices, the blocks leave the bits alone, so they may follow the threads.
  const int64_t down = std::min(
      p.out_channels,
      std::max(ceil_div(p.out_channels, kBlockOutputs), ceil_div(thread_count(), across * slices)));

  const InputReader reader(&call.input_norm);
  const SlicedGradient dw(call.dw, slices);
  parallel_for(slices * down * across, [&](int64_t task) HWY_ATTR {
    const int64_t slice = task / (down * across);
    const int64_t row = task / across % down;
    const int64_t first_output = p.out_channels * row / down;
    const int64_t first_element = first_element_of(task % across);
    const Block block{first_output, p.out_channels * (row + 1) / down - first_output, first_element,
                      first_element_of(task % across + 1) - first_element};
    sum_block(p, call, reader, block, runs * slice / slices * kRunPixels,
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

const Row<ConvWeightGradient> row(
    {.name = "panels",
     .rung = 2,
     .supports = supports,
     .launch = FOVEA_SIMD(weight_gradient),
     .example = fused_example<example, FusesInputNorm>,
     .is_worthwhile = [](const ConvWeightGradient& call) { return call.problem.in_channels >= 64; },
     .fuses_on_request = FusesInputNorm});

}  // namespace
}  // namespace fovea::kernels
#endif
