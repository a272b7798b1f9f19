// Direct convolution: the weight gradient.
//
// The same micro-kernel as in direct.cpp, with the roles turned: a left row is one weight's input
// at every pixel, and the right matrix is dy. The sum over pixels is cut into slices by shape
// alone, and the slices are added in order, so the bits do not depend on the number of threads.
#include <numeric>

#include "kernels/conv/cpu/band.h"
#include "kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/direct_weight_gradient.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/neighbours-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// A task sums one slice of the pixels for one block of output channels, into its own
/// [patch element][channel] matrix.
struct Plan {
  explicit Plan(const Correlation& p)
      : rows(p.batch * p.rows.output),
        band_rows(Band::preferred_rows(p)),
        bands(ceil_div(rows, band_rows)),
        blocks(ceil_div(p.out_channels, kBlockChannels)),
        slices(std::min(bands, ceil_div(kTasks, blocks))),
        task_floats(p.patch_size() * kBlockChannels) {}

  static constexpr int64_t kBlockChannels = std::max<int64_t>(32, kPanelColumns);
  static constexpr int64_t kTasks = 32;

  int64_t rows;
  int64_t band_rows;
  int64_t bands;
  int64_t blocks;
  int64_t slices;
  int64_t task_floats;
};

/// For each patch element, its values at a band's pixels. Valid until this thread's next call.
LeftMatrix inputs_of(const Correlation& p, const Band& band, int64_t first_row, int64_t end_row) {
  thread_local std::vector<int64_t> elements;
  thread_local std::vector<int64_t> runs;
  elements.resize(p.patch_size());
  for (int64_t tap = 0; tap < p.rows.taps * p.columns.taps; ++tap) {
    const auto first = elements.begin() + tap * p.in_channels;
    std::iota(first, first + p.in_channels,
              band.tap_offset(tap / p.columns.taps, tap % p.columns.taps));
  }
  runs.clear();
  for (int64_t row = first_row; row < end_row; ++row) runs.push_back(band.row_offset(row));
  return {band.data(), elements, runs, p.columns.output, band.pixel_step()};
}

void add_band(const Correlation& p, const float* in, const Band::CopyPixels& copy_pixels,
              const float* out, int64_t first_row, int64_t end_row, int64_t first_channel,
              Product sums) {
  thread_local Scratch scratch;
  const Band band(p, in, first_row, end_row, copy_pixels);
  const LeftMatrix inputs = inputs_of(p, band, first_row, end_row);
  const int64_t pixels = (end_row - first_row) * p.columns.output;
  const float* dy = out + p.out.index(0, first_row, 0, 0);
  const int64_t next_rows = std::min(end_row - first_row, p.batch * p.rows.output - end_row);
  const Lookahead ahead{
      {{out + end_row * p.out.strides[1], static_cast<size_t>(next_rows * p.out.strides[1])}},
      {input_under(p, in, end_row, end_row + next_rows)}};
  float* packed = scratch.floats(pixels * kPanelColumns);

  const int64_t end_channel = std::min(p.out_channels, first_channel + Plan::kBlockChannels);
  for (int64_t channel = first_channel; channel < end_channel; channel += kPanelColumns) {
    const int64_t columns = std::min(kPanelColumns, end_channel - channel);
    const bool is_a_panel = p.out.strides[2] == round_up(columns, kLanes) && columns % kLanes == 0;
    if (!is_a_panel) pack_panel(dy + channel, pixels, p.out.strides[2], columns, 1, packed);
    const int64_t part = channel / kPanelColumns;
    const int64_t parts = ceil_div(p.out_channels, kPanelColumns);
    multiply_panel(inputs, {is_a_panel ? dy : packed, columns}, sums, ahead.part(part, parts));
    sums.data += kPanelColumns;
  }
}

/// Adds the slices in order, and transposes the result into [channel][patch element].
void combine_slices(const Correlation& p, const Plan& plan, float* partial, OutputView<float> dw) {
  constexpr int64_t kElements = 64;
  const int64_t patch_size = p.patch_size();
  const int64_t pieces = ceil_div(patch_size, kElements);
  parallel_for(plan.blocks * pieces, [&](int64_t task) HWY_ATTR {
    const int64_t first_channel = task / pieces * Plan::kBlockChannels;
    const int64_t channels = std::min(Plan::kBlockChannels, p.out_channels - first_channel);
    const int64_t begin = task % pieces * kElements;
    const int64_t end = std::min(patch_size, begin + kElements);
    float* total = partial + task / pieces * plan.task_floats;
    for (int64_t slice = 1; slice < plan.slices; ++slice) {
      const float* more = total + slice * plan.blocks * plan.task_floats;
      for (int64_t at = begin * Plan::kBlockChannels; at < end * Plan::kBlockChannels;
           at += Plan::kBlockChannels) {
        for_each_vector(at, at + channels, [=](auto d, int64_t i) HWY_ATTR {
          store(d, hn::LoadU(d, more + i), total + i, true);
        });
      }
    }
    for (int64_t element = begin; element < end; ++element) {
      const int64_t tap = element / p.in_channels;
      const int64_t to = p.weight.index(first_channel, tap / p.columns.taps, tap % p.columns.taps,
                                        element % p.in_channels);
      for (int64_t channel = 0; channel < channels; ++channel) {
        dw.store(to + channel * p.weight.strides[0],
                 total[element * Plan::kBlockChannels + channel]);
      }
    }
  });
}

/// `in` and `out` are the tensors, or gradients, on the correlation's two sides.
void sum_products(const Correlation& p, const Tensor& in, const Tensor& out, const Output& dw,
                  const Band::CopyPixels& copy_pixels = nullptr) {
  const Plan plan(p);
  const Tensor partial = Tensor::empty({plan.slices * plan.blocks, plan.task_floats});
  const std::vector<int64_t> sum_rows = multiples_of(Plan::kBlockChannels, p.patch_size());
  parallel_for(plan.slices * plan.blocks, [&](int64_t task) HWY_ATTR {
    const int64_t slice = task / plan.blocks;
    const int64_t first_band = plan.bands * slice / plan.slices;
    for (int64_t band = first_band; band < plan.bands * (slice + 1) / plan.slices; ++band) {
      const int64_t first_row = band * plan.band_rows;
      add_band(p, in.data(), copy_pixels, out.data(), first_row,
               std::min(plan.rows, first_row + plan.band_rows),
               task % plan.blocks * Plan::kBlockChannels,
               {partial.data() + task * plan.task_floats, sum_rows, band > first_band});
    }
  });
  combine_slices(p, plan, partial.data(), OutputView<float>(dw));
}

void weight_gradient(const ConvWeightGradient& call, const Context& /*context*/) {
  const InputReader reader(&call.input_norm);
  for (const Correlation& group : forward_correlations(call.problem))
    sum_products(group, call.x, call.dy, call.dw, reader.pixel_copier(group.in_channels));
}

/// The vectors run across the outputs, and three would waste most of each. But the same weights
/// also connect dy to x, as in the data gradient,
/// and seen that way the vectors run across the inputs.
void few_outputs(const ConvWeightGradient& call, const Context& /*context*/) {
  sum_products(data_gradient_correlations(call.problem).front(), call.dy, call.x, call.dw);
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(weight_gradient);
HWY_EXPORT(few_outputs);

bool has_few_outputs(const ConvWeightGradient& call) {
  const ConvProblem& p = call.problem;
  return p.out_channels <= 4 && p.in_channels > 4 && p.groups == 1 &&
         p.rows.stride * p.columns.stride == 1;
}

const Row<ConvWeightGradient> row(
    {.name = "direct",
     .supports = fuses_only_ungrouped,
     .launch = FOVEA_SIMD(weight_gradient),
     .example = fused_example<ConvWeightGradient::example, FusesInputNorm>,
     .fuses_on_request = FusesInputNorm});
const Row<ConvWeightGradient> few_outputs_row({.name = "few_outputs",
                                               .rung = 3,
                                               .supports = has_few_outputs,
                                               .launch = FOVEA_SIMD(few_outputs)});

}  // namespace
}  // namespace fovea::kernels
#endif
