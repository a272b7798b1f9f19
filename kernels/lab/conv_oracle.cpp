// The right answers to large convolutions.
#include <cmath>
#include <set>

#include <limits>
#include "kernels/lab/oracle.h"
#include "kernels/runtime/parallel.h"
#include "tensor/random.h"

namespace fovea::kernels {
namespace {

/// Each pass's sum, for one output, in double precision. A pass's own result is null.
struct Definitions {
  double forward(const Position& out) const {
    const int64_t first = out.channel / p.group_outputs() * p.group_inputs();
    double sum = 0;
    for (int64_t tap = 0; tap < p.rows.taps * p.columns.taps; ++tap) {
      const float* pixel = input(out, tap / p.columns.taps, tap % p.columns.taps);
      const float* filter = w + p.w().index(out.channel, 0, tap, 0);
      for (int64_t c = 0; pixel != nullptr && c < p.group_inputs(); ++c)
        sum += double{pixel[first + c]} * filter[c];
    }
    return sum;
  }

  double data_gradient(const Position& in) const {
    const int64_t first = in.channel / p.group_inputs() * p.group_outputs();
    double sum = 0;
    for (int64_t tap = 0; tap < p.rows.taps * p.columns.taps; ++tap) {
      const int64_t row = p.rows.output_at(in.row, tap / p.columns.taps);
      const int64_t column = p.columns.output_at(in.column, tap % p.columns.taps);
      for (int64_t k = first; row >= 0 && column >= 0 && k < first + p.group_outputs(); ++k)
        sum += double{y[p.y().index(in.image, row, column, k)]} *
               w[p.w().index(k, 0, tap, in.channel % p.group_inputs())];
    }
    return sum;
  }

  double weight_gradient(const Position& tap) const {
    const int64_t channel = tap.image / p.group_outputs() * p.group_inputs() + tap.channel;
    double sum = 0;
    for (int64_t at = tap.image; at < p.y().size(); at += p.out_channels) {
      if (const float* pixel = input(p.y().position(at), tap.row, tap.column))
        sum += double{pixel[channel]} * y[at];
    }
    return sum;
  }

  /// Null in the padding.
  const float* input(const Position& out, int64_t r, int64_t s) const {
    const int64_t row = p.rows.input_at(out.row, r);
    const int64_t column = p.columns.input_at(out.column, s);
    return p.rows.inside(row) && p.columns.inside(column)
               ? x + p.x().index(out.image, row, column, 0)
               : nullptr;
  }

  ConvProblem p;
  const float* x;
  const float* w;
  const float* y;
};

/// Each corner and a place on each border, of the first and last image and channel, and then as
/// many others as a fraction of a second allows.
std::vector<int64_t> choose_samples(const Nhwc& sizes, int64_t flops) {
  Random random({4});
  std::set<int64_t> samples;
  const auto places = [&](int64_t size) {
    return std::array{int64_t{0}, random.integer(0, size - 1), size - 1};
  };
  for (const int64_t row : places(sizes.height)) {
    for (const int64_t column : places(sizes.width)) {
      samples.insert(sizes.index(0, row, column, 0));
      samples.insert(sizes.index(sizes.batch - 1, row, column, sizes.channels - 1));
    }
  }
  const int64_t more =
      std::min<int64_t>(20'000'000 / std::max<int64_t>(1, flops / sizes.size()), 512);
  for (int64_t i = 0; i < more; ++i) samples.insert(random.integer(0, sizes.size() - 1));
  return {samples.begin(), samples.end()};
}

/// `exact` gives one value of the first output, from its position and its value before the call.
template <class Pass>
void solve_by_samples(Pass& call,
                      const std::function<double(const Position&, int64_t, double)>& exact) {
  const Tensor before = *call.operands().outputs.front();
  for (Tensor* output : call.operands().outputs) {
    if (*output) *output = output->clone();
  }
  // The kernel is named, so that none from outside becomes its own judge.
  const Variant<Pass>* plainest = nullptr;
  for (const std::string_view name :
       {"reference", "winograd", "few_inputs", "few_outputs", "pooled", "direct", "grouped"}) {
    const auto row = std::ranges::find_if(table<Pass>(), [&](const Variant<Pass>& one) {
      return one.name == name && one.device == Device::Cpu;
    });
    if (row != table<Pass>().end() && can_serve(*row, call)) plainest = &*row;
  }
  launch_variant(*plainest, call);

  const Tensor result = *call.operands().outputs.front();
  const Nhwc sizes = image_sizes(Pass::kName, result.shape());
  const std::vector<int64_t> samples = choose_samples(sizes, call.flops());
  parallel_for(std::ssize(samples), [&](int64_t i) {
    const int64_t at = samples[i];
    result.data()[at] = static_cast<float>(exact(sizes.position(at), at, before.data()[at]));
  });
}

double value_or_zero(const Tensor& tensor, int64_t index) {
  return tensor ? tensor.data()[index] : 0;
}

/// Of the batchnorm whose gradient a data gradient begins.
double derivative_at(const BatchNormSums& norm, int64_t index, int64_t channel) {
  const BatchNormInputs& in = norm.in;
  const auto of = [&](const Tensor& tensor) { return value_or_zero(tensor, channel); };
  const double z = norm.y ? norm.y.data()[index]
                          : (in.x.data()[index] - of(in.mean)) /
                                    std::sqrt(of(in.variance) + in.epsilon) * of(in.weight) +
                                of(in.bias);
  return in.slope && z <= 0 ? *in.slope.data() : in.activation.derivative(z);
}

}  // namespace

void solve(ConvForward& call) {
  const Tensor x = call.input_norm.applied_to(call.x);
  const Definitions definitions{call.problem, x.data(), call.w.data(), nullptr};
  const int64_t window = call.pool.is_wanted ? 2 : 1;
  solve_by_samples(call, [&](const Position& out, int64_t index, double /*before*/) {
    double sum = -std::numeric_limits<double>::infinity();
    for (int64_t i = 0; i < window * window; ++i) {
      sum = std::max(sum, definitions.forward({out.image, window * out.row + i / 2,
                                               window * out.column + i % 2, out.channel}));
    }
    return call.activation.apply(sum + value_or_zero(call.bias, out.channel) +
                                 value_or_zero(call.residual, index));
  });
}

void solve(ConvDataGradient& call) {
  const Tensor dy = call.pool.spread(call.problem, call.dy);
  const Definitions definitions{call.problem, nullptr, call.w.data(), dy.data()};
  solve_by_samples(call, [&](const Position& in, int64_t index, double before) {
    const double sum = definitions.data_gradient(in) + (call.dx.accumulate ? before : 0);
    return call.norm.sums ? sum * derivative_at(call.norm, index, in.channel) : sum;
  });
}

void solve(ConvWeightGradient& call) {
  const Tensor x = call.input_norm.applied_to(call.x);
  const Tensor dy = call.pool.spread(call.problem, call.dy);
  const Definitions definitions{call.problem, x.data(), nullptr, dy.data()};
  solve_by_samples(call, [&](const Position& tap, int64_t /*index*/, double before) {
    return definitions.weight_gradient(tap) + (call.dw.accumulate ? before : 0);
  });
}

}  // namespace fovea::kernels
