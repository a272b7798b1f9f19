// Direct convolution: the forward pass and the data gradient.
//
// Convolution is a matrix product whose left rows are patches of the image. No patch matrix is
// built: the micro-kernel reads patches where they lie, in a padded band of rows, and applies bias,
// residual and activation before its results leave the registers.
#include "kernels/conv/cpu/band.h"
#include "kernels/cpu/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/direct.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/neighbours-inl.h"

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

/// Where a band's results go, if each is of `side` x `side` pixels.
std::span<const int64_t> outputs_of(const Correlation& p, int64_t first_row, int64_t end_row,
                                    int64_t side) {
  thread_local std::vector<int64_t> offsets;
  const int64_t count = p.columns.output / side;
  offsets.resize((end_row - first_row) / side * count);
  int64_t* next = offsets.data();
  for (int64_t row = first_row; row < end_row; row += side) {
    const int64_t offset = p.out.index(row / p.rows.output, row % p.rows.output / side, 0, 0);
    const int64_t step = p.out.strides[2];
    for (int64_t q = 0; q < count; ++q) *next++ = offset + q * step;
  }
  return offsets;
}

/// A task multiplies one band of rows by some of the panels of weights.
class Direct {
 public:
  Direct(const Correlation& problem, const Tensors& tensors)
      : p_(problem),
        tensors_(tensors),
        packed_(packed_weights(problem, tensors, kForm)),
        reader_(tensors.input_norm),
        copy_pixels_(reader_.pixel_copier(problem.in_channels)),
        side_(tensors.pools ? 2 : 1),
        rows_(problem.batch * problem.rows.output),
        panels_(ceil_div(problem.out_channels, kPanelColumns)),
        bands_(std::min(rows_ / side_, count_bands())),
        sharers_(count_sharers()),
        sums_(tensors, bands_, problem.out_channels) {}

  void run() {
    parallel_for(bands_ * sharers_, [&](int64_t task) HWY_ATTR {
      // A thread's tasks are neighbours. They share whichever is larger, the images or the weights.
      const bool shares_weights =
          p_.patch_size() * p_.out_channels > 2 * p_.pixels() * (p_.in_channels + p_.out_channels);
      shares_weights ? run_task(task % bands_, task / bands_)
                     : run_task(task / sharers_, task % sharers_);
    });
    sums_.finish();
  }

 private:
  static constexpr WeightForm kForm = WeightForm::BalancedPanels;

  /// With few panels, of which the last may be narrow, only rows can share the work out evenly.
  int64_t count_bands() const {
    constexpr int64_t kLeastPixels = 20;
    const int64_t tasks = tensors_.wanted_tasks();
    const int64_t bands = std::max(rows_ / Band::preferred_rows(p_), ceil_div(tasks, panels_));
    const bool has_few_panels = !tensors_.has_sums() && panels_ < 4 * tasks;
    return has_few_panels && p_.pixels() >= tasks * kLeastPixels ? round_up(bands, tasks) : bands;
  }

  /// When bands are too few to keep the threads evenly busy, several tasks share each one.
  int64_t count_sharers() const {
    // Each of them has to copy the band if it is padded, which takes several panels to repay.
    const bool has_light_bands = p_.rows.padding <= 0 || panels_ >= 4;
    return std::min(panels_, ceil_div((has_light_bands ? 8 : 2) * int64_t{thread_count()}, bands_));
  }

  int64_t first_row_of(int64_t band) const { return rows_ / side_ * band / bands_ * side_; }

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
    const Band band(p_, tensors_.in, first_row, end_row, copy_pixels_);
    const LeftMatrix patches = patches_of(p_, band, first_row, end_row);
    const std::span<const int64_t> outputs = outputs_of(p_, first_row, end_row, side_);
    const PrefetchRange next_input{input_under(p_, tensors_.in, end_row, first_row_of(index + 2))};

    for (int64_t i = panels_ * share / sharers_; i < panels_ * (share + 1) / sharers_; ++i) {
      const Panel panel = panel_of(p_, packed_.data(), i, kForm);
      const int64_t first = first_column_of(p_, i, kForm);
      if (tensors_.pools) {
        multiply_and_pool(patches, panel, outputs, first, lookahead(next_input, i));
        sums_.add(index, outputs, first, panel.columns, /*is_first=*/true);
      } else {
        const std::function add_to_sums = [&](std::span<const int64_t> places) {
          sums_.add(index, places, first, panel.columns, places.data() == outputs.data());
        };
        Product product = product_at(outputs, first);
        if (tensors_.has_sums()) product.on_stored = &add_to_sums;
        multiply_panel(patches, panel, product, lookahead(next_input, i));
      }
    }
  }

  Product product_at(std::span<const int64_t> outputs, int64_t first) const {
    const auto from = [](const float* data, int64_t offset) {
      return data != nullptr ? data + offset : nullptr;
    };
    const auto [x, y] = sums_.also_read();
    return {.data = tensors_.out.data + first,
            .rows = outputs,
            .accumulate = tensors_.out.accumulate,
            .bias = from(tensors_.bias, p_.out.offset + first),
            .activation = tensors_.activation,
            .residual = from(tensors_.residual, first),
            .is_far = true,
            .also_read = {from(x, first), from(y, first)}};
  }

  /// Two rows at a time, so that they are pooled from the first cache.
  void multiply_and_pool(const LeftMatrix& patches, const Panel& panel,
                         std::span<const int64_t> outputs, int64_t first,
                         const Lookahead& ahead) const {
    thread_local Scratch scratch;
    thread_local std::vector<int64_t> places;
    const int64_t width = p_.columns.output;
    const int64_t step = panel.width();
    if (std::ssize(places) != 2 * width || places[1] != step)
      places = multiples_of(step, 2 * width);
    float* sums = scratch.floats(2 * width * step);
    for (int64_t pair = 0, pairs = std::ssize(patches.rows) / (2 * width); pair < pairs; ++pair) {
      LeftMatrix two_rows = patches;
      two_rows.rows = patches.rows.subspan(pair * 2 * width, 2 * width);
      multiply_panel(two_rows, {panel.data, step}, {sums, places}, ahead.part(pair, pairs));
      store_pooled(tensors_, sums, sums + width * step, step,
                   outputs.subspan(pair * width / 2, width / 2), first, panel.columns);
    }
    tensors_.finish_curve(outputs, first, panel.columns);
  }

  const Correlation& p_;
  const Tensors& tensors_;
  Tensor packed_;
  InputReader reader_;
  Band::CopyPixels copy_pixels_;
  int64_t side_;  ///< Of the square of pixels that makes one result.
  int64_t rows_;
  int64_t panels_;
  int64_t bands_;
  int64_t sharers_;
  ResultSums sums_;
};

void forward(const ConvForward& call, const Context& /*context*/) {
  Tensors tensors(call);
  if (call.problem.groups > 1) tensors.statistics = nullptr;
  for (const Correlation& group : forward_correlations(call.problem))
    Direct(tensors.pools ? cropped_for_pool(group) : group, tensors).run();
  if (call.problem.groups > 1) call.finish_unfused();
}

void data_gradient(const ConvDataGradient& call, const Context& /*context*/) {
  const Tensors tensors(call);
  for (const Correlation& phase : data_gradient_correlations(call.problem)) {
    if (phase.patch_size() > 0 || !call.dx.accumulate || tensors.has_sums())
      Direct(phase, tensors).run();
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

constexpr Fusions kForwardFusions = FusesInputNorm | FusesPooling;

const Row<ConvForward> forward_row({.name = "direct",
                                    .supports = fuses_only_ungrouped,
                                    .launch = FOVEA_SIMD(forward),
                                    .fuses_everything = true,
                                    .example = fused_example<ConvForward::example, kForwardFusions>,
                                    .fuses_on_request = kForwardFusions});
const Row<ConvDataGradient> data_gradient_row(
    {.name = "direct",
     .supports = fuses_only_ungrouped,
     .launch = FOVEA_SIMD(data_gradient),
     .example = fused_example<ConvDataGradient::example, FusesSums>,
     .fuses_on_request = FusesSums});

}  // namespace
}  // namespace fovea::kernels
#endif
