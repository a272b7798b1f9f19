// Correlations that give three channels: the forward pass of a layer with 3 outputs, and the data
// gradient of one with 3 inputs.
//
// Vectors run across the results, and three would waste most of each. So every column of the filter
// gets results of its own, which are then shifted and added. A 9x9 filter fills 27 lanes of 32.
#include "kernels/conv/correlation.h"
#include "kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/few_channels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/shared-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

// A task's pixels. The rows share most of their input, which then stays in the cache.
constexpr int64_t kTaskRows = 12;
constexpr int64_t kTaskColumns = 136;

/// The same sums, but with each column of the filter as further outputs.
Correlation folded(Correlation p) {
  p.out_channels *= p.columns.taps;
  p.columns.taps = 1;
  return p;
}

Tensor fold_weights(const Correlation& p, const float* weight) {
  Correlation wide = folded(p);
  wide.weight = {0, {wide.patch_size(), p.in_channels, 0, 1}};
  const Tensor rearranged = Tensor::empty({wide.out_channels, wide.patch_size()});
  float* to = rearranged.data();
  for (int64_t output = 0; output < wide.out_channels; ++output) {
    for (int64_t r = 0; r < p.rows.taps; ++r) {
      const float* from =
          weight + p.weight.index(output % p.out_channels, r, output / p.out_channels, 0);
      for (int64_t c = 0; c < p.in_channels; ++c) *to++ = from[c * p.weight.strides[3]];
    }
  }
  return pack_weights(wide, rearranged.data());
}

/// Some columns of one row of the output.
class Segment {
 public:
  Segment(const Correlation& p, int64_t first, int64_t end)
      : p_(p),
        wide_(folded(p)),
        first_(first),
        end_(end),
        first_input_(std::clamp<int64_t>(p.columns.input_at(first, 0), 0, p.columns.input)),
        inputs_(std::clamp<int64_t>(p.columns.input_at(end - 1, p.columns.taps - 1) + 1,
                                    first_input_, p.columns.input) -
                first_input_),
        pitch_(round_up(wide_.out_channels, kLanes)),
        input_rows_(multiples_of(p.in.strides[2], inputs_)),
        partial_rows_(multiples_of(pitch_, inputs_)) {
    thread_local Scratch scratch;
    partial_ = scratch.floats((inputs_ + 1) * pitch_);
  }

  /// Rows of the filter that lie in the padding are left out, so the input is read where it is.
  void multiply(const float* in, const float* packed, int64_t image, int64_t row) const {
    std::vector<int64_t> runs;
    int64_t first_tap = 0;
    for (int64_t r = 0; r < p_.rows.taps; ++r) {
      const int64_t input_row = p_.rows.input_at(row, r);
      if (input_row < 0) first_tap = r + 1;
      if (p_.rows.inside(input_row)) runs.push_back(p_.in.index(image, input_row, first_input_, 0));
    }
    const int64_t next_row =
        std::min(p_.rows.input_at(row + 1, p_.rows.taps - 1), p_.rows.input - 1);
    const PrefetchRange next{
        {in + p_.in.index(image, std::max<int64_t>(next_row, 0), first_input_, 0),
         static_cast<size_t>(inputs_ * p_.in_channels)}};
    for (int64_t i = 0; i * kPanelColumns < pitch_; ++i) {
      const Panel panel = panel_of(wide_, packed, i);
      multiply_panel({in, input_rows_, runs, p_.in_channels},
                     {panel.data + first_tap * p_.in_channels * panel.width(), panel.width()},
                     {partial_ + i * kPanelColumns, partial_rows_}, {next});
    }
  }

  void shift_and_add(const Tensors& tensors, int64_t image, int64_t row) const {
    const hn::CappedTag<float, kMostChannels> d;
    for (int64_t column = first_; column < end_; ++column) {
      float sums[kMostChannels];
      for (int64_t k = 0; k < p_.out_channels; k += static_cast<int64_t>(hn::Lanes(d))) {
        auto sum = hn::Zero(d);
        for (int64_t s = 0; s < p_.columns.taps; ++s) {
          const int64_t input = p_.columns.input_at(column, s);
          if (p_.columns.inside(input))
            sum = sum + hn::LoadU(d, partial_ + (input - first_input_) * pitch_ +
                                         s * p_.out_channels + k);
        }
        hn::StoreU(sum, d, sums + k);
      }
      for (int64_t k = 0; k < p_.out_channels; ++k)
        tensors.finish(OneFloat(), hn::Set(OneFloat(), sums[k]),
                       p_.out.index(image, row, column, k), k);
      tensors.finish_curve(kOneRun, p_.out.index(image, row, column, 0), p_.out_channels);
    }
  }

 private:
  static constexpr int kMostChannels = 4;

  Correlation p_;
  Correlation wide_;
  int64_t first_;
  int64_t end_;
  int64_t first_input_;
  int64_t inputs_;
  int64_t pitch_;
  std::vector<int64_t> input_rows_;
  std::vector<int64_t> partial_rows_;
  float* partial_;
};

void correlate(const Correlation& p, const Tensors& tensors) {
  const Tensor packed = prepared_weights(p, tensors, WeightForm::Folded, [&]() HWY_ATTR {
    return fold_weights(p, tensors.weight.data());
  });
  const int64_t rows = p.batch * p.rows.output;
  const int64_t strips = ceil_div(rows, kTaskRows);
  const int64_t segments = ceil_div(p.columns.output, kTaskColumns);
  parallel_for(segments * strips, [&](int64_t task) HWY_ATTR {
    const int64_t index = task / strips;
    const Segment segment(p, p.columns.output * index / segments,
                          p.columns.output * (index + 1) / segments);
    for (int64_t row = task % strips * kTaskRows;
         row < std::min(rows, (task % strips + 1) * kTaskRows); ++row) {
      segment.multiply(tensors.in, packed.data(), row / p.rows.output, row % p.rows.output);
      segment.shift_and_add(tensors, row / p.rows.output, row % p.rows.output);
    }
  });
}

void forward(const ConvForward& call, const Context& /*context*/) {
  correlate(forward_correlations(call.problem).front(), Tensors(call));
}

void data_gradient(const ConvDataGradient& call, const Context& /*context*/) {
  for (const Correlation& phase : data_gradient_correlations(call.problem))
    correlate(phase, Tensors(call));
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(forward);
HWY_EXPORT(data_gradient);

bool has_few_outputs(const ConvForward& call) {
  const ConvProblem& p = call.problem;
  return p.out_channels <= 4 && p.groups == 1 && p.columns.stride == 1;
}

/// Every class of pixels must have a tap.
bool has_few_inputs(const ConvDataGradient& call) {
  const ConvProblem& p = call.problem;
  const auto reaches_all = [](const Axis& axis) {
    return axis.stride == 1 || (axis.dilation == 1 && axis.taps >= axis.stride);
  };
  return p.in_channels <= 4 && p.groups == 1 && reaches_all(p.rows) && reaches_all(p.columns);
}

const Row<ConvForward> forward_row(
    {.name = "few_outputs", .rung = 3, .supports = has_few_outputs, .launch = FOVEA_SIMD(forward)});
const Row<ConvDataGradient> data_gradient_row({.name = "few_inputs",
                                               .rung = 3,
                                               .supports = has_few_inputs,
                                               .launch = FOVEA_SIMD(data_gradient)});

}  // namespace
}  // namespace fovea::kernels
#endif
