// Batchnorm with vectors across the channels. It is bound by memory, so it makes few passes: one
// for the statistics, one forward, and two backward, with residual and activation folded in.
#include <cmath>
#include <numeric>

#include "kernels/batchnorm/moments.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/batchnorm/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// Slices of rows, cut by shape alone. Each has up to three sums for every channel in the
/// workspace.
struct Slices {
  explicit Slices(const Tensor& x)
      : channels(x.dim(-1)),
        rows(x.size() / channels),
        slice_rows(std::clamp<int64_t>(grain_for(channels), 64, 256)),
        count(ceil_div(rows, slice_rows)) {}

  int64_t begin(int64_t slice) const { return slice * slice_rows; }
  int64_t end(int64_t slice) const { return std::min(rows, begin(slice + 1)); }
  /// Whole cache lines, so that two threads never write to one.
  int64_t floats_per_slice() const { return round_up(3 * channels, kWidestVector); }

  /// Sums each of the values that terms(d, index, channel) returns, over a slice's rows.
  template <class Terms>
  HWY_INLINE void sum(int64_t slice, float* workspace, const Terms& terms) const {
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
  void for_each(const Body& body) const {
    parallel_for(count, [&](int64_t slice) HWY_ATTR {
      const Body local = body;  // On the stack, its captures can stay in registers.
      const int64_t width = channels;
      for (int64_t at = begin(slice) * width, stop = end(slice) * width; at < stop; at += width) {
        for_each_vector(0, width, [&](auto d, int64_t c) HWY_ATTR { local(d, at + c, c); });
      }
    });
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

void statistics(const BatchNormStatistics& call, const Context& context) {
  const Slices slices(call.x);
  const int64_t channels = slices.channels;
  const float* x = call.x.data();
  parallel_for(slices.count, [&](int64_t slice) HWY_ATTR {
    const float* pivots = x + slices.begin(slice) * channels;
    slices.sum(slice, context.workspace, [x, pivots](auto d, int64_t i, int64_t c) HWY_ATTR {
      const auto offset = hn::Sub(hn::LoadU(d, x + i), hn::LoadU(d, pivots + c));
      return Two<decltype(offset)>{offset, hn::Mul(offset, offset)};
    });
  });

  std::vector<Moments> moments(channels);
  for (int64_t slice = 0; slice < slices.count; ++slice) {
    const float* pivots = x + slices.begin(slice) * channels;
    const float* sums = context.workspace + slice * slices.floats_per_slice();
    for (int64_t c = 0; c < channels; ++c) {
      moments[c].add_slice(slices.end(slice) - slices.begin(slice), pivots[c], sums[c],
                           sums[channels + c]);
    }
  }
  const StatisticsView out(call);
  for (int64_t c = 0; c < channels; ++c) out.store(c, moments[c]);
}

float inverse_deviation(const BatchNormInputs& in, int64_t channel) {
  return 1 / std::sqrt(in.variance.data()[channel] + in.epsilon);
}

std::vector<float> channel_scales(const BatchNormInputs& in) {
  std::vector<float> scales(in.channels());
  for (int64_t c = 0; c < std::ssize(scales); ++c) {
    scales[c] = in.weight.data()[c] * inverse_deviation(in, c);
  }
  return scales;
}

/// The forward formula. Both passes use it, so they agree on the sign of z.
struct Formula {
  Formula(const BatchNormInputs& in, const std::vector<float>& scales)
      : x(in.x.data()),
        residual(in.residual.data()),
        mean(in.mean.data()),
        scale(scales.data()),
        bias(in.bias.data()),
        activation{in.slope ? *in.slope.data() : in.activation.slope} {}

  template <class D>
  HWY_INLINE hn::Vec<D> centred(D d, int64_t i, int64_t c) const {
    return hn::Sub(hn::LoadU(d, x + i), hn::LoadU(d, mean + c));
  }

  template <class D>
  HWY_INLINE hn::Vec<D> z(D d, int64_t i, int64_t c) const {
    const auto value =
        hn::MulAdd(centred(d, i, c), hn::LoadU(d, scale + c), hn::LoadU(d, bias + c));
    return residual != nullptr ? hn::Add(value, hn::LoadU(d, residual + i)) : value;
  }

  template <class D>
  HWY_INLINE hn::Vec<D> dz(D d, const float* dy, int64_t i, int64_t c) const {
    return hn::Mul(hn::LoadU(d, dy + i), activation_derivative(d, z(d, i, c), activation));
  }

  const float* x;
  const float* residual;
  const float* mean;
  const float* scale;
  const float* bias;
  Activation activation;
};

void forward(const BatchNormForward& call, const Context& /*context*/) {
  const std::vector<float> scales = channel_scales(call.in);
  const Formula formula(call.in, scales);
  Slices(call.in.x).for_each([formula, y = call.y.data()](auto d, int64_t i, int64_t c) HWY_ATTR {
    hn::StoreU(activate(d, formula.z(d, i, c), formula.activation), d, y + i);
  });
}

/// Stores dweight, dbias and dslope, and returns what reaches dx through the statistics, as a
/// constant for each channel followed by a factor of x - mean for each.
std::vector<float> finish_sums(const BatchNormBackward& call, const Slices& slices,
                               const float* workspace) {
  const int64_t channels = slices.channels;
  std::vector<double> totals(3 * channels);
  for (int64_t slice = 0; slice < slices.count; ++slice) {
    const float* sums = workspace + slice * slices.floats_per_slice();
    for (int64_t i = 0; i < 3 * channels; ++i) totals[i] += sums[i];
  }
  if (call.dslope.tensor) {
    OutputView<float>(call.dslope)
        .store(0, static_cast<float>(
                      std::accumulate(totals.begin() + 2 * channels, totals.end(), 0.0)));
  }
  const float share = call.statistics_depend_on_x ? 1 / static_cast<float>(slices.rows) : 0;
  const OutputView<float> dbias(call.dbias);
  const OutputView<float> dweight(call.dweight);
  std::vector<float> terms(2 * channels);
  for (int64_t c = 0; c < channels; ++c) {
    const float inverse = inverse_deviation(call.in, c);
    const auto bias_sum = static_cast<float>(totals[c]);
    const auto weight_sum = static_cast<float>(totals[channels + c] * inverse);
    if (dbias.data != nullptr) dbias.store(c, bias_sum);
    if (dweight.data != nullptr) dweight.store(c, weight_sum);
    terms[c] = share * bias_sum;
    terms[channels + c] = share * weight_sum * inverse;
  }
  return terms;
}

void backward(const BatchNormBackward& call, const Context& context) {
  const Slices slices(call.in.x);
  const std::vector<float> scales = channel_scales(call.in);
  const Formula formula(call.in, scales);
  const float* dy = call.dy.data();
  parallel_for(slices.count, [&](int64_t slice) HWY_ATTR {
    if (call.dslope.tensor) {
      return slices.sum(
          slice, context.workspace, [formula, dy](auto d, int64_t i, int64_t c) HWY_ATTR {
            const auto dz = formula.dz(d, dy, i, c);
            return Three<decltype(dz)>{
                dz, hn::Mul(dz, formula.centred(d, i, c)),
                hn::Mul(hn::LoadU(d, dy + i), hn::Min(formula.z(d, i, c), hn::Zero(d)))};
          });
    }
    slices.sum(slice, context.workspace, [formula, dy](auto d, int64_t i, int64_t c) HWY_ATTR {
      const auto dz = formula.dz(d, dy, i, c);
      return Two<decltype(dz)>{dz, hn::Mul(dz, formula.centred(d, i, c))};
    });
  });
  const std::vector<float> terms = finish_sums(call, slices, context.workspace);

  const OutputView<float> dx(call.dx);
  const OutputView<float> dresidual(call.dresidual);
  if (dx.data == nullptr && dresidual.data == nullptr) return;
  const float* constant = terms.data();
  const float* factor = constant + slices.channels;
  slices.for_each([=](auto d, int64_t i, int64_t c) HWY_ATTR {
    const auto dz = formula.dz(d, dy, i, c);
    const auto through =
        hn::MulAdd(formula.centred(d, i, c), hn::LoadU(d, factor + c), hn::LoadU(d, constant + c));
    const auto gradient = hn::Mul(hn::Sub(dz, through), hn::LoadU(d, formula.scale + c));
    if (dx.data != nullptr) store(d, gradient, dx.data + i, dx.accumulate);
    if (dresidual.data != nullptr) store(d, dz, dresidual.data + i, dresidual.accumulate);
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

const Row<BatchNormStatistics> statistics_row(
    {.name = "simd",
     .workspace = [](const auto& call) { return HWY_STATIC_DISPATCH(slice_sums)(call.x); },
     .launch = FOVEA_SIMD(statistics)});
const Row<BatchNormForward> forward_row({.name = "simd", .launch = FOVEA_SIMD(forward)});
const Row<BatchNormBackward> backward_row(
    {.name = "simd",
     .workspace = [](const auto& call) { return HWY_STATIC_DISPATCH(slice_sums)(call.in.x); },
     .launch = FOVEA_SIMD(backward)});

}  // namespace
}  // namespace fovea::kernels
#endif
