// Direct convolution: the forward pass and the data gradient.
//
// Convolution is a matrix product whose left rows are patches of the image. No patch matrix is
// built: the micro-kernel reads patches where they lie, in a padded band of rows, and applies bias,
// residual and activation before its results leave the registers.
#include <optional>

#include "kernels/conv/cpu/band.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/direct.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/shared-inl.h"
#include "kernels/ops/batchnorm/cpu/slice_sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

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

/// More tasks even out the threads, but each has to copy its band if that is padded.
int64_t tasks_per_thread(const Correlation& p) { return p.rows.padding > 0 ? 2 : 8; }

/// A task multiplies one band of rows by some of the panels of weights.
class Direct {
 public:
  Direct(const Correlation& problem, const Tensors& tensors)
      : p_(problem),
        tensors_(tensors),
        packed_(packed_weights(problem, tensors)),
        rows_(problem.batch * problem.rows.output),
        panels_(ceil_div(problem.out_channels, kPanelColumns)),
        bands_(std::min(rows_, count_bands())),
        // When bands are too few to keep the threads evenly busy, several tasks share each one.
        sharers_(std::min(panels_, ceil_div(tasks_per_thread(problem) * thread_count(), bands_))) {}

  void run() {
    if (tensors_.statistics != nullptr) sums_.emplace(bands_, p_.out_channels);
    parallel_for(bands_ * sharers_, [&](int64_t task) HWY_ATTR {
      // A thread's tasks are neighbours. They share whichever is larger, the input or the weights.
      const bool shares_weights =
          p_.patch_size() * p_.out_channels > 2 * p_.pixels() * p_.in_channels;
      shares_weights ? run_task(task % bands_, task / bands_)
                     : run_task(task / sharers_, task % sharers_);
    });
    if (sums_) sums_->merge_into(*tensors_.statistics);
  }

 private:
  /// With few panels, of which the last may be narrow, only rows can share the work out evenly.
  int64_t count_bands() const {
    constexpr int64_t kLeastPixels = 20;
    const int64_t tasks = tensors_.wanted_tasks();
    const int64_t bands = std::max(rows_ / Band::preferred_rows(p_), ceil_div(tasks, panels_));
    const bool has_few_panels = tensors_.statistics == nullptr && panels_ < 4 * tasks;
    return has_few_panels && p_.pixels() >= tasks * kLeastPixels ? round_up(bands, tasks) : bands;
  }

  int64_t first_row_of(int64_t band) const { return rows_ * band / bands_; }

  /// The next band's input, and weights that are too many to stay in the cache, a piece ahead.
  Lookahead lookahead(const PrefetchRange& next_input, int64_t panel) const {
    const std::span<const float> all = packed_.values();
    if (std::ssize(all) <= 4 * kPieceFloats) return {next_input.part(panel, panels_)};
    const int64_t size = kPanelColumns * p_.patch_size();
    const int64_t start =
        std::min<int64_t>(std::ssize(all), panel * size + std::min(size, kPieceFloats));
    return {{all.subspan(start, std::min(size, std::ssize(all) - start))},
            next_input.part(panel, panels_)};
  }

  void run_task(int64_t index, int64_t share) {
    const int64_t first_row = first_row_of(index);
    const int64_t end_row = first_row_of(index + 1);
    const Band band(p_, tensors_.in, first_row, end_row);
    const LeftMatrix patches = patches_of(p_, band, first_row, end_row);
    const std::span<const int64_t> outputs = outputs_of(p_, first_row, end_row);
    const PrefetchRange next_input{input_under(p_, tensors_.in, end_row, first_row_of(index + 2))};
    if (sums_ && share == 0) sums_->set_rows(index, std::ssize(outputs));

    for (int64_t i = panels_ * share / sharers_; i < panels_ * (share + 1) / sharers_; ++i) {
      const Panel panel = panel_of(p_, packed_.data(), i);
      const int64_t first = i * kPanelColumns;
      const int64_t channel = p_.out.offset + first;
      const Product product{tensors_.out.data + first,
                            outputs,
                            tensors_.out.accumulate,
                            tensors_.bias != nullptr ? tensors_.bias + channel : nullptr,
                            tensors_.activation,
                            tensors_.residual != nullptr ? tensors_.residual + first : nullptr,
                            /*is_far=*/true};
      multiply_panel(patches, panel, product, lookahead(next_input, i));
      if (sums_)
        sum_moments(product.data + outputs.front(), std::ssize(outputs), p_.out.strides[2],
                    panel.columns, sums_->at(index, first));
    }
  }

  const Correlation& p_;
  const Tensors& tensors_;
  Tensor packed_;
  int64_t rows_;
  int64_t panels_;
  int64_t bands_;
  int64_t sharers_;
  std::optional<SliceSums> sums_;
};

void forward(const ConvForward& call, const Context& /*context*/) {
  Tensors tensors(call);
  if (call.problem.groups > 1) tensors.statistics = nullptr;
  for (const Correlation& group : forward_correlations(call.problem)) Direct(group, tensors).run();
  if (call.problem.groups > 1) call.finish_unfused();
}

void data_gradient(const ConvDataGradient& call, const Context& /*context*/) {
  const Tensors tensors(call);
  for (const Correlation& phase : data_gradient_correlations(call.problem)) {
    if (phase.patch_size() > 0 || !call.dx.accumulate) Direct(phase, tensors).run();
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

const Row<ConvForward> forward_row({.name = "direct",
                                    .launch = FOVEA_SIMD(forward),
                                    .fuses_everything = true});
const Row<ConvDataGradient> data_gradient_row({.name = "direct",
                                               .launch = FOVEA_SIMD(data_gradient)});

}  // namespace
}  // namespace fovea::kernels
#endif
