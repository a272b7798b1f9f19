// Large convolutions are too slow for the reference, so some of their outputs are sampled.
#include <cmath>
#include <numeric>

#include "kernels/lab/cases.h"
#include "kernels/lab/rig_of.h"
#include "kernels/ops/reduce/reduce.h"
#include "kernels/runtime/parallel.h"
#include "tensor/random.h"

namespace fovea::kernels {
namespace {

/// Each pass's definition, for one output, in double precision.
struct Definitions {
  double forward(int64_t index) const {
    const Position out = p.y().position(index);
    const int64_t first = out.channel / p.group_outputs() * p.group_inputs();
    double sum = 0;
    for (int64_t i = 0; i < p.w().index(1, 0, 0, 0); ++i) {
      const Position tap = p.w().position(i);
      sum += input(out, tap, first + tap.channel) * w.data()[p.w().index(out.channel, 0, 0, i)];
    }
    return sum;
  }

  double data_gradient(int64_t index) const {
    const Position in = p.x().position(index);
    const int64_t first = in.channel / p.group_inputs() * p.group_outputs();
    double sum = 0;
    for (int64_t tap = 0; tap < p.rows.taps * p.columns.taps; ++tap) {
      const int64_t row = p.rows.output_at(in.row, tap / p.columns.taps);
      const int64_t column = p.columns.output_at(in.column, tap % p.columns.taps);
      for (int64_t k = first; row >= 0 && column >= 0 && k < first + p.group_outputs(); ++k) {
        sum += double{y.data()[p.y().index(in.image, row, column, k)]} *
               w.data()[p.w().index(k, 0, tap, in.channel % p.group_inputs())];
      }
    }
    return sum;
  }

  double weight_gradient(int64_t index) const {
    const Position tap = p.w().position(index);
    const int64_t channel = tap.image / p.group_outputs() * p.group_inputs() + tap.channel;
    double sum = 0;
    for (int64_t at = tap.image; at < y.size(); at += p.out_channels)
      sum += input(p.y().position(at), tap, channel) * y.data()[at];
    return sum;
  }

  double input(const Position& out, const Position& tap, int64_t channel) const {
    const int64_t row = p.rows.input_at(out.row, tap.row);
    const int64_t column = p.columns.input_at(out.column, tap.column);
    return p.rows.inside(row) && p.columns.inside(column)
               ? x.data()[p.x().index(out.image, row, column, channel)]
               : 0;
  }

  ConvProblem p;
  Tensor x = quick_random(p.x().shape(), 1);
  Tensor w = quick_random(p.w().shape(), 2);
  Tensor y = quick_random(p.y().shape(), 3);
};

/// The first and last outputs, and as many others as a fraction of a second allows.
std::vector<int64_t> choose_samples(int64_t outputs, int64_t flops) {
  std::vector<int64_t> samples(
      std::clamp<int64_t>(20'000'000 / std::max<int64_t>(1, flops / outputs), 16, 512));
  Random random({4});
  for (int64_t& sample : samples) sample = random.integer(0, outputs - 1);
  samples.front() = 0;
  samples.back() = outputs - 1;
  return samples;
}

/// The sum finds any output that is still NaN, sampled or not.
double sampled_error(const Tensor& result, const std::vector<int64_t>& samples,
                     const Tensor& expected) {
  const Tensor sum = Tensor::empty({1}, result.device());
  reduce_to(ReduceKind::Sum, result, {sum});
  if (!std::isfinite(sum.item())) return INFINITY;
  std::vector<double> values;
  values.reserve(samples.size());
  for (const int64_t sample : samples)
    values.push_back(result.reshape({-1}).rows(sample, 1).item());
  return error_beyond_rounding(Tensor::from(values, expected.shape()).to(result.dtype()), expected);
}

template <class Op>
Case pass_case(const std::string& layer, const ConvProblem& p,
               double (Definitions::*definition)(int64_t) const,
               Op (*make_call)(const Definitions&)) {
  return {layer, Op::kName, p.key(), 1, [=](Device device) {
            const Definitions data{p};
            Op call = make_call(data);
            const std::vector<int64_t> samples =
                choose_samples(call.operands().outputs.front()->size(), p.flops());
            const Tensor expected = Tensor::empty({std::ssize(samples)}, Device::Cpu, DType::F64);
            parallel_for(expected.size(), [&](int64_t i) {
              expected.data<double>()[i] = (data.*definition)(samples[i]);
            });
            const auto judge = [=](Op done) {
              return sampled_error(*done.operands().outputs.front(), samples, expected);
            };
            return std::make_unique<RigOf<Op>>(call, judge, device);
          }};
}

}  // namespace

// The values are exact in every precision, so that an error is the kernel's and not the format's.
Tensor quick_random(const Shape& shape, uint64_t seed) {
  constexpr int64_t kPeriod = 1'000'003;
  Tensor tensor = Tensor::empty(shape);
  float* values = tensor.data();
  Random random({seed});
  std::generate_n(values, std::min(kPeriod, tensor.size()), [&] {
    return round_to(chosen_precision().value_or(Precision::Fp32),
                    static_cast<float>(random.uniform(-1, 1)));
  });
  parallel_ranges(tensor.size(), kPeriod, [&](int64_t begin, int64_t end) {
    if (begin > 0) std::copy_n(values, end - begin, values + begin);
  });
  return tensor;
}

Cases conv_cases(const std::string& layer, const ConvProblem& problem) {
  return {pass_case<ConvForward>(
              layer, problem, &Definitions::forward,
              [](const Definitions& d) { return ConvForward{d.p, {}, d.x, d.w, {}, d.y}; }),
          pass_case<ConvDataGradient>(
              layer, problem, &Definitions::data_gradient,
              [](const Definitions& d) { return ConvDataGradient{d.p, d.y, d.w, {d.x}}; }),
          pass_case<ConvWeightGradient>(
              layer, problem, &Definitions::weight_gradient,
              [](const Definitions& d) { return ConvWeightGradient{d.p, d.x, d.y, {d.w}}; })};
}

}  // namespace fovea::kernels
