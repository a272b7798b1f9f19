// Batchnorm with vectors across the channels. It is bound by memory, so it makes few passes: one
// for the statistics, one forward, and two backward, with residual and activation folded in. The
// convolutions around it may take on all but the last.
#include <utility>
#include "kernels/ops/batchnorm/batchnorm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/batchnorm/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/ops/batchnorm/cpu/formula-inl.h"
#include "kernels/ops/batchnorm/cpu/slice_sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// Slices of rows, cut by shape alone.
/// Each has up to three sums for every channel in the workspace.
struct Slices {
  explicit Slices(const Tensor& x)
      : channels(x.dim(-1)),
        rows(x.size() / channels),
        slice_rows(std::clamp<int64_t>(grain_for(channels), 32, 256)),
        count(ceil_div(rows, slice_rows)) {}

  int64_t begin(int64_t slice) const { return slice * slice_rows; }
  int64_t end(int64_t slice) const { return std::min(rows, begin(slice + 1)); }
  /// Whole cache lines, so that two threads never write to one.
  int64_t floats_per_slice() const { return round_up(3 * channels, kWidestVector); }

  /// Sums each of the values that terms(d, index, channel) returns, over a slice's rows.
  template <class Terms>
  [[gnu::flatten]] void sum(int64_t slice, float* workspace, const Terms& terms) const {
    float* HWY_RESTRICT sums = workspace + slice * floats_per_slice();
    const int64_t width = channels;
    std::fill_n(sums, 3 * width, 0.0F);
    for (int64_t at = begin(slice) * width, stop = end(slice) * width; at < stop; at += width) {
      for_each_vector(0, width, [&](auto d, int64_t c) HWY_ATTR {
        const auto values = terms(d, at + c, c);
        store(d, values.first, sums + c, true);
        store(d, values.second, sums + width + c, true);
        if constexpr (requires { values.third; })
          store(d, values.third, sums + 2 * width + c, true);
      });
    }
  }

  /// Calls body(d, index, channel) for all of x.
  template <class Body>
  void for_each(decltype(parallel_for)* share_out, const Body& body) const {
    share_out(count, [&](int64_t slice) HWY_ATTR { sweep(slice, body); });
  }

  /// The body is a copy, because on the stack its captures can stay in registers.
  template <class Body>
  [[gnu::flatten]] void sweep(int64_t slice, const Body body) const {
    const int64_t width = channels;
    for (int64_t at = begin(slice) * width, stop = end(slice) * width; at < stop; at += width)
      for_each_vector(0, width, [&](auto d, int64_t c) HWY_ATTR { body(d, at + c, c); });
  }

  int64_t channels;
  int64_t rows;
  int64_t slice_rows;
  int64_t count;
};

template <class V>
struct Two {
  V first;
  V second;
};

template <class V>
struct Three {
  V first;
  V second;
  V third;
};

void statistics(const BatchNormStatistics& call, const Context& /*context*/) {
  const Slices slices(call.x);
  const int64_t channels = slices.channels;
  SliceSums sums(slices.count, channels);
  parallel_for(slices.count, [&](int64_t slice) HWY_ATTR {
    const int64_t rows = slices.end(slice) - slices.begin(slice);
    sums.add_rows(slice, rows);
    sum_moments(call.x.data() + slices.begin(slice) * channels, rows, channels, channels,
                sums.at(slice));
  });
  sums.merge_into(call);
}

void forward(const BatchNormForward& call, const Context& /*context*/) {
  const NormTable table(call.in);
  const Formula formula = table.formula();
  Slices(call.in.x).for_each(parallel_for_backwards,
                             [formula, y = call.y.data()](auto d, int64_t i, int64_t c) HWY_ATTR {
                               fetch_beyond(y + i);
                               hn::StoreU(formula.y(d, i, c), d, y + i);
                             });
}

/// Adds up the slices in the workspace, into the sums of a BatchNormSums.
Tensor add_up(const BatchNormInputs& in, const Slices& slices, const float* workspace) {
  Tensor sums = Tensor::zeros({slices.channels, 4});
  add_gradient_sums(in, workspace, slices.count, slices.floats_per_slice(), sums);
  return sums;
}

/// Stores dweight, dbias and dslope, and returns what reaches dx through the statistics, as a
/// constant for each channel followed by a factor of x - mean for each.
std::vector<float> use_sums(const BatchNormBackward& call, const float* sums) {
  const int64_t channels = call.in.channels();
  const float share = call.statistics_depend_on_x ? 1 / static_cast<float>(call.in.rows()) : 0;
  const OutputView<float> dbias(call.dbias);
  const OutputView<float> dweight(call.dweight);
  std::vector<float> terms(2 * channels);
  double slope_sum = 0;
  for (int64_t c = 0; c < channels; ++c, sums += 4) {
    if (dbias.data != nullptr) dbias.store(c, sums[0]);
    if (dweight.data != nullptr) dweight.store(c, sums[1]);
    slope_sum += sums[2];
    terms[c] = share * sums[0];
    terms[channels + c] = share * sums[1] * inverse_deviation(call.in, c);
  }
  if (call.dslope.tensor) OutputView<float>(call.dslope).store(0, static_cast<float>(slope_sum));
  return terms;
}

/// The gradient before the activation.
struct Upstream {
  template <class D>
  HWY_INLINE hn::Vec<D> dz(D d, int64_t i, int64_t c) const {
    const auto gradient = load_streaming(d, dy + i);
    if (formula.activation.is_curved())
      return gradient * curve_derivative(d, formula.activation.curve, formula.z(d, i, c));
    if (formula.activation.is_identity()) return gradient;
    return gradient *
           rectifier_derivative(d, y != nullptr ? load_streaming(d, y + i) : formula.z(d, i, c),
                                formula.activation);
  }

  Formula formula;
  const float* dy;
  const float* y;
};

/// The first pass. It also stores dz in `kept`, unless that is null.
void sum_gradients(const Slices& slices, const Upstream& up, bool has_slope, float* kept,
                   float* workspace) {
  parallel_for_backwards(slices.count, [&](int64_t slice) HWY_ATTR {
    if (has_slope) {
      return slices.sum(slice, workspace, [up](auto d, int64_t i, int64_t c) HWY_ATTR {
        const auto dz = up.dz(d, i, c);
        const auto negative_part = hn::Min(up.formula.z(d, i, c), hn::Zero(d));
        return Three<decltype(dz)>{dz, dz * up.formula.centred_x(d, i, c),
                                   hn::LoadU(d, up.dy + i) * negative_part};
      });
    }
    slices.sum(slice, workspace, [up, kept](auto d, int64_t i, int64_t c) HWY_ATTR {
      const auto dz = up.dz(d, i, c);
      if (kept != nullptr) hn::StoreU(dz, d, kept + i);
      return Two<decltype(dz)>{dz, dz * up.formula.centred_x(d, i, c)};
    });
  });
}

void backward(const BatchNormBackward& call, const Context& context) {
  const Slices slices(call.in.x);
  const NormTable table(call.in);
  const OutputView<float> dx(call.dx);
  OutputView<float> dresidual(call.dresidual);
  Upstream up{table.formula(), call.dy.data(), call.y.data()};

  Tensor sums = call.sums;
  if (sums) {
    up.formula.activation = {};
  } else {
    // The residual's gradient is dz. Once it is stored,
    // the second pass reads it, and need not read y.
    float* kept =
        dresidual.accumulate || call.in.slope ? nullptr : std::exchange(dresidual.data, nullptr);
    // A curve's derivative costs more than storing its result where dx will go.
    if (kept == nullptr && call.in.activation.is_curved() && !dx.accumulate) kept = dx.data;
    sum_gradients(slices, up, static_cast<bool>(call.dslope.tensor), kept, context.workspace);
    sums = add_up(call.in, slices, context.workspace);
    if (kept != nullptr) {
      up.dy = kept;
      up.formula.activation = {};
    }
  }
  const std::vector<float> terms = use_sums(call, sums.data());
  if (dx.data == nullptr && dresidual.data == nullptr) return;

  const float* constant = terms.data();
  const float* factor = constant + slices.channels;
  slices.for_each(parallel_for, [=](auto d, int64_t i, int64_t c) HWY_ATTR {
    const auto dz = up.dz(d, i, c);
    const auto through = hn::MulAdd(up.formula.centred_x(d, i, c), hn::LoadU(d, factor + c),
                                    hn::LoadU(d, constant + c));
    if (dresidual.data != nullptr) store(d, dz, dresidual.data + i, dresidual.accumulate);
    if (dx.data == nullptr) return;
    fetch_beyond(dx.data + i);
    store(d, (dz - through) * hn::LoadU(d, up.formula.scale + c), dx.data + i, dx.accumulate);
  });
}

[[maybe_unused]] int64_t slice_sums(const Tensor& x) {
  const Slices slices(x);
  return slices.count * slices.floats_per_slice();
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(statistics);
HWY_EXPORT(forward);
HWY_EXPORT(backward);

const Row<BatchNormStatistics> statistics_row({.name = "simd", .launch = FOVEA_SIMD(statistics)});
const Row<BatchNormForward> forward_row({.name = "simd", .launch = FOVEA_SIMD(forward)});
const Row<BatchNormBackward> backward_row(
    {.name = "simd",
     .workspace = [](const auto& call) { return HWY_STATIC_DISPATCH(slice_sums)(call.in.x); },
     .launch = FOVEA_SIMD(backward),
     .fuses_on_request = FusesSums});

}  // namespace
}  // namespace fovea::kernels
#endif
