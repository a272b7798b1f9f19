// Both gradients of a convolution that a max-pool of 2 x 2 follows.
//
// In each channel, only one pixel of every four has a gradient, and these kernels leave out the
// products of the others. Each channel's winner has a patch of its own, so the vectors run along
// the patch, and not across the outputs as the micro-kernel's do.
#include "kernels/cpu/scratch.h"
#include "kernels/example.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/cpu/pooled.cpp"
#include <hwy/foreach_target.h>

#include "kernels/conv/cpu/neighbours-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

using Vector = hn::Vec<Floats>;

// So many pooled pixels and channels at a time. Their patches stay in the first cache.
constexpr int64_t kSegment = 28;
constexpr int64_t kChannels = 32;

/// What a winner's offset gains with each pooled pixel, in the second column, and in the second
/// row.
struct Steps {
  int64_t pixel;
  int64_t column;
  int64_t row;
};

/// The winners of some neighbouring pooled pixels: their offsets, and their gradients.
/// The channels are filled up with gradients of zero.
struct Winners {
  /// `at` is the first one's place in dy.
  template <class Pass>
  [[gnu::flatten]] Winners(const Pass& call, int64_t at, int64_t pixels, int64_t channels,
                           Steps steps)
      : pixels(pixels) {
    const float* dy = call.dy.data() + at;
    const int32_t* taps = call.pool.winners.template data<int32_t>() + at;
    const int64_t pitch = call.problem.out_channels;
    for (int64_t i = 0; i < pixels; ++i, dy += pitch, taps += pitch) {
      for_each_vector(0, channels, [&](auto d, int64_t k) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> integers;
        const auto number = [&](int64_t value)
                                HWY_ATTR { return hn::Set(integers, static_cast<int32_t>(value)); };
        fetch_beyond(taps + k);
        const auto tap = hn::LoadU(integers, taps + k);
        const auto offset = number(i * steps.pixel) +
                            hn::IfThenElseZero(hn::TestBit(tap, number(1)), number(steps.column)) +
                            hn::IfThenElseZero(hn::Gt(tap, number(1)), number(steps.row));
        hn::StoreU(offset, integers, offsets[i] + k);
        const auto has_none = hn::RebindMask(d, hn::Eq(tap, number(FusedPool::kNoWinner)));
        hn::StoreU(hn::IfThenZeroElse(has_none, load_streaming(d, dy + k)), d, gradients[i] + k);
      });
      for (int64_t k = channels; k % kWidestVector != 0; ++k) {
        offsets[i][k] = 0;
        gradients[i][k] = 0;
      }
    }
  }

  int64_t pixels;
  HWY_ALIGN int32_t offsets[kSegment][kChannels];
  HWY_ALIGN float gradients[kSegment][kChannels];
};

/// Calls body(vectors, first) on a run of whole vectors, in pieces of 4, 2 and 1 of them.
template <class Body>
HWY_INLINE void for_each_piece(int64_t length, const Body& body) {
  int64_t first = 0;
  for (; first + 4 * kLanes <= length; first += 4 * kLanes)
    body(std::integral_constant<int, 4>(), first);
  if (first + 2 * kLanes <= length)
    body(std::integral_constant<int, 2>(), std::exchange(first, first + 2 * kLanes));
  if (first < length) body(std::integral_constant<int, 1>(), first);
}

// ---- The weight gradient: each filter gains its winner's patch, times the gradient.

/// For a piece of every filter. The filters lie `pitch` apart.
template <int kVectors>
HWY_NOINLINE void add_patches(const Winners& winners, int64_t channels, const float* patches,
                              float* filters, int64_t pitch) {
  constexpr int kAtOnce = std::min(8, 4 * kMaxTileVectors / kVectors);
  const Floats d;
  for (int64_t first = 0; first < channels; first += kAtOnce, filters += kAtOnce * pitch) {
    Vector sums[kAtOnce * kVectors];
#pragma GCC unroll 16
    for (int j = 0; j < kAtOnce * kVectors; ++j)
      sums[j] = hn::LoadU(d, filters + j / kVectors * pitch + j % kVectors * kLanes);
    for (int64_t i = 0; i < winners.pixels; ++i) {
#pragma GCC unroll 16
      for (int j = 0; j < kAtOnce * kVectors; ++j) {
        const int64_t k = first + j / kVectors;
        const Vector x = hn::LoadU(d, patches + winners.offsets[i][k] + j % kVectors * kLanes);
        sums[j] = hn::MulAdd(hn::Set(d, winners.gradients[i][k]), x, sums[j]);
      }
    }
#pragma GCC unroll 16
    for (int j = 0; j < kAtOnce * kVectors; ++j)
      hn::StoreU(sums[j], d, filters + j / kVectors * pitch + j % kVectors * kLanes);
  }
}

/// The patches under a segment. Each is some runs of whole vectors.
struct Patches {
  /// They are read where they lie if they can be. Narrow ones are copied, each into one run.
  Patches(const Correlation& p, const Band& band, int64_t first, int64_t pixels)
      : data(band.data() + 2 * first * band.pixel_step()),
        step(band.pixel_step()),
        row_step(band.row_step()),
        runs(p.rows.taps),
        run_length(p.columns.taps * p.in_channels),
        run_step(band.tap_offset(1, 0)) {
    if (run_length % kLanes == 0) return;
    thread_local Scratch scratch;
    const int64_t pitch = round_up(p.patch_size(), kLanes);
    float* copy = scratch.floats(4 * pixels * pitch + kLanes);
    for (int64_t run = 0; run < runs; ++run) {
      for (int64_t c = 0; c < run_length; c += kLanes) {
        const int64_t count = std::min(kLanes, run_length - c);
        for (int64_t row = 0; row < 2; ++row)
          copy_column(data + row * row_step + run * run_step + c, count, 2 * pixels,
                      copy + row * 2 * pixels * pitch + run * run_length + c, pitch);
      }
    }
    data = copy;
    step = run_length = pitch;
    row_step = 2 * pixels * pitch;
    runs = 1;
  }

  void copy_column(const float* from, int64_t count, int64_t pixels, float* to,
                   int64_t pitch) const {
    for (int64_t i = 0, from_step = step; i < pixels; ++i)
      hn::SafeCopyN(count, Floats(), from + i * from_step, to + i * pitch);
  }

  const float* data;
  int64_t step;
  int64_t row_step;
  int64_t runs;
  int64_t run_length;
  int64_t run_step;
};

/// One slice of the pooled rows, for up to kChannels filters. Their biases' sums follow the
/// filters'.
void sum_slice(const Correlation& p, const ConvWeightGradient& call,
               const Band::CopyPixels& copy_pixels, int64_t first_row, int64_t end_row,
               int64_t first_channel, float* filters, int64_t pitch) {
  const int64_t channels = std::min(kChannels, p.out_channels - first_channel);
  const int64_t width = p.columns.output / 2;
  float* biases = filters + kChannels * pitch;
  std::fill_n(filters, kChannels * (pitch + 1), 0.0F);
  for (int64_t row = first_row; row < end_row; ++row) {
    const Band band(p, call.x.data(), 2 * row, 2 * row + 2, copy_pixels);
    const std::span<const float> next = input_under(p, call.x.data(), 2 * row + 2, 2 * row + 4);
    for (int64_t first = 0; first < width; first += kSegment) {
      const int64_t pixels = std::min(kSegment, width - first);
      const Patches patches(p, band, first, pixels);
      const Winners winners(call, (row * width + first) * p.out_channels + first_channel, pixels,
                            channels, {2 * patches.step, patches.step, patches.row_step});
      for (int64_t i = std::ssize(next) * first / width,
                   end = std::ssize(next) * (first + pixels) / width;
           i < end; i += kWidestVector)
        fetch(next.data(), i);
      for (int64_t run = 0; run < patches.runs; ++run) {
        for_each_piece(patches.run_length, [&](auto vectors, int64_t c) HWY_ATTR {
          add_patches<vectors>(winners, channels, patches.data + run * patches.run_step + c,
                               filters + run * patches.run_length + c, pitch);
        });
      }
      for (int64_t k = 0; k < channels; k += kLanes) {
        Vector sum = hn::Zero(Floats());
        for (int64_t i = 0; i < pixels; ++i)
          sum = sum + hn::Load(Floats(), winners.gradients[i] + k);
        store(Floats(), sum, biases + k, /*accumulate=*/true);
      }
    }
  }
}

/// The slices are cut by shape and added in order, so the bits do not depend on the threads.
void weight_gradient(const ConvWeightGradient& call, const Context& /*context*/) {
  constexpr int64_t kTasks = 64;
  const Correlation p = cropped_for_pool(correlation_of_group(call.problem, 0));
  const InputReader reader(&call.input_norm);
  const int64_t rows = p.batch * p.rows.output / 2;
  const int64_t blocks = ceil_div(p.out_channels, kChannels);
  const int64_t slices = std::min(rows, ceil_div(kTasks, blocks));
  const int64_t pitch = round_up(p.patch_size(), kLanes);
  const int64_t task_floats = kChannels * (pitch + 1);
  const Tensor partial = Tensor::empty({slices * blocks, task_floats});
  parallel_for(slices * blocks, [&](int64_t task) HWY_ATTR {
    const int64_t slice = task / blocks;
    sum_slice(p, call, reader.pixel_copier(p.in_channels), rows * slice / slices,
              rows * (slice + 1) / slices, task % blocks * kChannels,
              partial.data() + task * task_floats, pitch);
  });
  const OutputView<float> dw(call.dw);
  const OutputView<float> dbias(call.dbias);
  parallel_for(p.out_channels, [&, all = partial.data()](int64_t k) HWY_ATTR {
    const auto total = [&](auto d, int64_t i) HWY_ATTR {
      auto sum = hn::Zero(d);
      for (int64_t slice = 0; slice < slices; ++slice)
        sum = sum + hn::LoadU(d, all + (slice * blocks + k / kChannels) * task_floats + i);
      return sum;
    };
    for_each_vector(0, p.patch_size(), [&](auto d, int64_t i) HWY_ATTR {
      store(d, total(d, k % kChannels * pitch + i), dw.data + k * p.patch_size() + i,
            dw.accumulate);
    });
    if (dbias.data != nullptr)
      dbias.store(k, hn::GetLane(total(OneFloat(), kChannels * pitch + k % kChannels)));
  });
}

// ---- The data gradient: each winner's patch gains its filter, times the gradient.
//
// The four patches under a pooled pixel cover a square that is one larger than a filter. That
// square stays in registers, and it is the filter that is moved, by reading it from another place.

/// The filters as [vector of inputs][output][row][column][lane]. A row and a column of zeros follow
/// each, and so also come before the next.
class BorderedFilters {
 public:
  explicit BorderedFilters(const ConvDataGradient& call)
      : p_(call.problem),
        values_(Tensor::zeros(
            {(p_.in_channels / kLanes * p_.out_channels + 2) * square() + 8, kLanes})) {
    for (int64_t i = 0; i < p_.w().size(); i += kLanes) {
      const auto [k, r, s, c] = p_.w().position(i);
      copy_floats(call.w.data() + i, kLanes, at(c, k) + (r * columns() + s) * kLanes);
    }
  }

  int64_t columns() const { return p_.columns.taps + 1; }
  int64_t square() const { return (p_.rows.taps + 1) * columns(); }
  float* at(int64_t input, int64_t output) const {
    return values_.data() + (input / kLanes * p_.out_channels + output + 1) * square() * kLanes;
  }

 private:
  const ConvProblem& p_;
  Tensor values_;
};

/// For `count` places of each pooled pixel's square. They lie at `places`, and pixels `step` apart.
template <int kPlaces>
HWY_NOINLINE void add_filters(const Winners& winners, int64_t channels, const float* filters,
                              int64_t pitch, float* squares, int64_t step,
                              std::span<const int64_t> places) {
  const Floats d;
  for (int64_t i = 0; i < winners.pixels; ++i, squares += step) {
    Vector sums[kPlaces];
#pragma GCC unroll 9
    for (int j = 0; j < kPlaces; ++j) sums[j] = hn::Zero(d);
    for (int64_t k = 0; k < channels; ++k) {
      const float* moved = filters + k * pitch - winners.offsets[i][k];
      const Vector gradient = hn::Set(d, winners.gradients[i][k]);
#pragma GCC unroll 9
      for (int j = 0; j < kPlaces; ++j)
        sums[j] = hn::MulAdd(gradient, hn::LoadU(d, moved + j * kLanes), sums[j]);
    }
#pragma GCC unroll 9
    for (int j = 0; j < kPlaces; ++j) {
      if (j < std::ssize(places)) store(d, sums[j], squares + places[j], /*accumulate=*/true);
    }
  }
}

/// The few rows of dx, with their padding, that one pooled row reaches. It slides down an image.
class RowWindow {
 public:
  RowWindow(const ConvDataGradient& call, const BorderedFilters& filters)
      : call_(call),
        p_(call.problem),
        filters_(filters),
        row_floats_((p_.columns.input + 2 * p_.columns.padding) * p_.in_channels),
        floats_((p_.rows.taps + 1) * row_floats_) {
    thread_local Scratch scratch;
    data_ = scratch.floats(floats_);
    std::fill_n(data_, floats_, 0.0F);
    for (int64_t i = 0; i < filters.square(); ++i)
      places_.push_back(i / filters.columns() * row_floats_ +
                        i % filters.columns() * p_.in_channels);
  }

  void add(int64_t image, int64_t pooled_row) const {
    const Nhwc pooled = p_.pooled();
    const int64_t square = filters_.square();
    const int64_t at_once = square % 9 == 0 ? 9 : 8;
    for (int64_t first = 0; first < pooled.width; first += kSegment) {
      for (int64_t k = 0; k < pooled.channels; k += kChannels) {
        const int64_t channels = std::min(kChannels, pooled.channels - k);
        const Winners winners(call_, pooled.index(image, pooled_row, first, k),
                              std::min(kSegment, pooled.width - first), channels,
                              {0, kLanes, filters_.columns() * kLanes});
        for (int64_t c = 0; c < p_.in_channels; c += kLanes) {
          for (int64_t i = 0; i < square; i += at_once) {
            (at_once == 9
                 ? add_filters<9>
                 : add_filters<8>)(winners, channels, filters_.at(c, k) + i * kLanes,
                                   square * kLanes, data_ + 2 * first * p_.in_channels + c,
                                   2 * p_.in_channels,
                                   std::span(places_).subspan(i, std::min(at_once, square - i)));
          }
        }
      }
    }
  }

  /// No later pooled row reaches the top two.
  void store_top(int64_t image, int64_t pooled_row) const {
    const OutputView<float> dx(call_.dx);
    for (int64_t r = 0; r < 2; ++r) {
      const int64_t row = p_.rows.input_at(2 * pooled_row, r);
      if (!p_.rows.inside(row)) continue;
      const float* from = data_ + r * row_floats_ + p_.columns.padding * p_.in_channels;
      float* to = dx.data + p_.x().index(image, row, 0, 0);
      for_each_vector(0, p_.columns.input * p_.in_channels, [=](auto d, int64_t i) HWY_ATTR {
        fetch_beyond(to + i);
        store(d, hn::LoadU(d, from + i), to + i, dx.accumulate);
      });
    }
  }

  void slide() const {
    std::fill(std::copy(data_ + 2 * row_floats_, data_ + floats_, data_), data_ + floats_, 0.0F);
  }

 private:
  const ConvDataGradient& call_;
  const ConvProblem& p_;
  const BorderedFilters& filters_;
  std::vector<int64_t> places_;  ///< Of a square's pixels, from its first.
  int64_t row_floats_;
  int64_t floats_;
  float* data_;
};

/// A task owns some rows of dx. It starts a little above them, with the pooled rows that reach in.
void data_gradient(const ConvDataGradient& call, const Context& /*context*/) {
  const ConvProblem& p = call.problem;
  const int64_t pairs = ceil_div(p.rows.input + p.rows.padding, 2);
  const int64_t bands =
      std::min(ceil_div(pairs, 4), ceil_div(int64_t{4} * thread_count(), p.batch));
  const BorderedFilters filters(call);
  parallel_for(p.batch * bands, [&](int64_t task) HWY_ATTR {
    const RowWindow window(call, filters);
    const int64_t first = pairs * (task % bands) / bands;
    const int64_t end = pairs * (task % bands + 1) / bands;
    for (int64_t pair = std::max<int64_t>(0, first - p.rows.taps / 2); pair < end; ++pair) {
      if (pair < p.pooled().height) window.add(task / bands, pair);
      if (pair >= first) window.store_top(task / bands, pair);
      window.slide();
    }
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(weight_gradient);
HWY_EXPORT(data_gradient);

/// The offsets within a few rows must fit 32 bits.
template <class Pass>
bool is_pooled(const Pass& call) {
  const ConvProblem& p = call.problem;
  const auto is_plain = [](const Axis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  return call.pool.is_wanted && p.groups == 1 && is_plain(p.rows) && is_plain(p.columns) &&
         (p.columns.input + 2 * p.columns.padding) * p.in_channels < INT32_MAX / 4;
}

bool has_whole_vectors(const ConvDataGradient& call) {
  return is_pooled(call) && call.problem.in_channels % kWidestVector == 0;
}

template <class Pass>
Pass example(Example& draw) {
  const bool is_narrow = std::is_same_v<Pass, ConvWeightGradient> && draw.coin();
  const int64_t inputs = is_narrow ? draw.pick({1, 3, 3, 20}) : 16 * draw.integer(1, 3);
  const Size2 taps(draw.pick({1, 2, 2, 3, 5}), draw.integer(1, 3));
  const bool is_wide = draw.number() % 4 == 3;
  const Shape input{draw.integer(1, 2), taps.height + draw.integer(1, is_wide ? 3 : 20),
                    taps.width + (is_wide ? 60 : draw.integer(1, 9)), inputs};
  const ConvGeometry geometry{.padding = {draw.integer(0, 2), draw.integer(0, 1)}};
  return Pass::example_for(
      ConvProblem::from(input, {draw.size(40), taps.height, taps.width, inputs}, geometry), draw);
}

constexpr Fusions kWeightFusions = FusesPooling | FusesSums | FusesInputNorm;

const Row<ConvWeightGradient> weight_gradient_row(
    {.name = "pooled",
     .rung = 3,
     .supports = is_pooled,
     .launch = FOVEA_SIMD(weight_gradient),
     .example = fused_example<example<ConvWeightGradient>, kWeightFusions>,
     .fuses_on_request = kWeightFusions});
const Row<ConvDataGradient> data_gradient_row(
    {.name = "pooled",
     .rung = 3,
     .supports = has_whole_vectors,
     .launch = FOVEA_SIMD(data_gradient),
     .example = fused_example<example<ConvDataGradient>, FusesPooling>,
     .fuses_on_request = FusesPooling});

}  // namespace
}  // namespace fovea::kernels
#endif
