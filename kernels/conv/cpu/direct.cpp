// Direct convolution: the forward pass and the data gradient.
//
// Convolution is a matrix product whose left rows are patches of the image. No patch matrix is
// built: the micro-kernel reads patches where they lie, in a padded band of rows, and applies bias,
// residual and activation before its results leave the registers.
#include "kernels/conv/cpu/band.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/direct.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

struct Tensors {
  const float* in;
  const float* weight;
  const float* bias;
  Activation activation;
  OutputView<float> out;
  const float* residual = nullptr;
};

Panel panel_of(const Correlation& p, const float* packed, int64_t panel) {
  const int64_t first = panel * kPanelColumns;
  return {packed + first * p.patch_size(), std::min(kPanelColumns, p.out_channels - first)};
}

void pack_weights(const Correlation& p, const float* weight, float* packed) {
  const int64_t taps = p.rows.taps * p.columns.taps;
  const int64_t panels = ceil_div(p.out_channels, kPanelColumns);
  parallel_ranges(
      panels * taps, grain_for(p.in_channels * kPanelColumns),
      [&](int64_t begin, int64_t end) HWY_ATTR {
        for (int64_t piece = begin; piece < end; ++piece) {
          const int64_t first = piece / taps * kPanelColumns;
          const int64_t tap = piece % taps;
          const Panel panel = panel_of(p, packed, piece / taps);
          pack_panel(weight + p.weight.index(first, tap / p.columns.taps, tap % p.columns.taps, 0),
                     p.in_channels, p.weight.strides[3], panel.columns, p.weight.strides[0],
                     packed + first * p.patch_size() + tap * p.in_channels * panel.width());
        }
      });
}

/// The patches of a band's pixels, as a matrix. Valid until this thread's next call.
LeftMatrix patches_of(const Correlation& p, const Band& band, int64_t first_row, int64_t end_row) {
  thread_local std::vector<int64_t> starts;
  thread_local std::vector<int64_t> runs;
  starts.resize((end_row - first_row) * p.columns.output);
  int64_t* start = starts.data();
  for (int64_t row = first_row; row < end_row; ++row) {
    const int64_t offset = band.row_offset(row);
    const int64_t step = band.pixel_step();
    for (int64_t q = 0, count = p.columns.output; q < count; ++q) *start++ = offset + q * step;
  }
  // Without dilation a whole row of the window is adjacent in memory: one long run.
  const int64_t taps_per_run = p.columns.dilation == 1 ? p.columns.taps : 1;
  runs.clear();
  for (int64_t r = 0; r < p.rows.taps; ++r) {
    for (int64_t s = 0; s < p.columns.taps; s += taps_per_run) {
      runs.push_back(band.tap_offset(r, s));
    }
  }
  return {band.data(), starts, runs, taps_per_run * p.in_channels};
}

std::span<const int64_t> outputs_of(const Correlation& p, int64_t first_row, int64_t end_row) {
  thread_local std::vector<int64_t> offsets;
  offsets.resize((end_row - first_row) * p.columns.output);
  int64_t* next = offsets.data();
  for (int64_t row = first_row; row < end_row; ++row) {
    const int64_t offset = p.out.index(row / p.rows.output, row % p.rows.output, 0, 0);
    const int64_t step = p.out.strides[2];
    for (int64_t q = 0, count = p.columns.output; q < count; ++q) *next++ = offset + q * step;
  }
  return offsets;
}

void correlate(const Correlation& p, const Tensors& tensors, float* packed) {
  pack_weights(p, tensors.weight, packed);
  const int64_t rows = p.batch * p.rows.output;
  const int64_t band_rows = Band::preferred_rows(p);
  const int64_t bands = ceil_div(rows, band_rows);
  const int64_t panels = ceil_div(p.out_channels, kPanelColumns);
  // When bands are too few for the threads, several tasks share out each band's panels.
  const int64_t sharers = std::min(panels, ceil_div(int64_t{8} * thread_count(), bands));

  parallel_for(bands * sharers, [&](int64_t task) HWY_ATTR {
    const int64_t first_row = task / sharers * band_rows;
    const int64_t end_row = std::min(rows, first_row + band_rows);
    const Band band(p, tensors.in, first_row, end_row);
    const LeftMatrix patches = patches_of(p, band, first_row, end_row);
    const std::span<const int64_t> outputs = outputs_of(p, first_row, end_row);
    const int64_t share = task % sharers;
    for (int64_t panel = panels * share / sharers; panel < panels * (share + 1) / sharers;
         ++panel) {
      const int64_t first = panel * kPanelColumns;
      const float* bias = tensors.bias != nullptr ? tensors.bias + p.out.offset + first : nullptr;
      const float* residual = tensors.residual != nullptr ? tensors.residual + first : nullptr;
      multiply_panel(

          patches, panel_of(p, packed, panel),
          {tensors.out.data + first, outputs, tensors.out.accumulate, bias, tensors.activation,
           residual});
    }
  });
}

void forward(const ConvForward& call, const Context& context) {
  const Tensors tensors{call.x.data(),
                        call.w.data(),
                        call.bias.data(),
                        call.activation,
                        OutputView(call.y.data()),
                        call.residual.data()};
  for (const Correlation& group : forward_correlations(call.problem)) {
    correlate(group, tensors, context.workspace);
  }
}

void data_gradient(const ConvDataGradient& call, const Context& context) {
  const Tensors tensors{call.dy.data(), call.w.data(), nullptr, {}, OutputView<float>(call.dx)};
  for (const Correlation& phase : data_gradient_correlations(call.problem)) {
    correlate(phase, tensors, context.workspace);
  }
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(forward);
HWY_EXPORT(data_gradient);

template <class Pass>
int64_t packed_weights(const Pass& call) {
  const ConvProblem& p = call.problem;
  return p.rows.taps * p.columns.taps * round_up(p.group_inputs(), kWidestVector) *
         round_up(p.group_outputs(), kWidestVector);
}

const Row<ConvForward> forward_row({.name = "direct",
                                    .workspace = packed_weights,
                                    .launch = FOVEA_SIMD(forward)});
const Row<ConvDataGradient> data_gradient_row({.name = "direct",
                                               .workspace = packed_weights,
                                               .launch = FOVEA_SIMD(data_gradient)});

}  // namespace
}  // namespace fovea::kernels
#endif
