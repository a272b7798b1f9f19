#include "kernels/lab/oracle.h"

#include <algorithm>
#include <cmath>

#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace fovea::kernels {
namespace {

constexpr int64_t kValuesAtOnce = 1 << 16;

/// A value of x that rounding could put on either side of a rectifier's kink would change its
/// gradient wholly. So x goes on a grid, and each channel's kink between two points of it.
void avoid_kinks(BatchNormInputs& in) {
  constexpr float kSteps = 64;
  if (!in.mean) return;
  for (float& variance : in.variance.mutable_values()) variance = 0.5F + std::abs(variance);
  if (!in.x) return;
  float* x = in.x.data();
  parallel_ranges(in.x.size(), kValuesAtOnce, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      x[i] = static_cast<float>(static_cast<int>(x[i] * kSteps)) / kSteps;
  });
  for (int64_t c = 0; c < in.channels(); ++c) {
    const float kink = (std::round(in.bias.data()[c] * kSteps / 2) + 0.5F) / kSteps;
    const float scale =
        0.5F + std::abs(in.weight.data()[c]);  // It keeps z within a curve's kinks at 3.
    in.weight.data()[c] = scale * std::sqrt(in.variance.data()[c] + in.epsilon);
    in.bias.data()[c] = (in.mean.data()[c] - kink) * scale;
  }
}

struct Differences {
  double differences = 0;
  double squares = 0;
  double worst = 0;
  int64_t worst_index = 0;
};

/// `usual` is the least size that a difference is set against.
template <class T>
Differences add_up(const Tensor& actual, DType stored, const Tensor& expected, double usual) {
  std::vector<Differences> chunks(ceil_div(actual.size(), kValuesAtOnce));
  const float* got = actual.data();
  const T* wanted = expected.data<T>();
  const bool is_narrow = is_16_bit(stored);
  const int64_t size = actual.size();
  parallel_for(std::ssize(chunks), [&](int64_t chunk) {
    Differences sums;
    for (int64_t i = chunk * kValuesAtOnce; i < std::min(size, (chunk + 1) * kValuesAtOnce); ++i) {
      const double right = wanted[i];
      const double value = is_narrow ? unrounded(stored, got[i], right) : got[i];
      const double difference = std::isnan(value - right) ? INFINITY : std::abs(value - right);
      sums.differences += difference * difference;
      sums.squares += right * right;
      if (difference > sums.worst * std::max(usual, std::abs(right)))
        sums = {sums.differences, sums.squares, difference / std::max(usual, std::abs(right)), i};
    }
    chunks[chunk] = sums;
  });
  Differences total;
  for (const Differences& sums : chunks) {
    const Differences& worse = sums.worst > total.worst ? sums : total;
    total = {total.differences + sums.differences, total.squares + sums.squares, worse.worst,
             worse.worst_index};
  }
  return total;
}

std::string position_in(const Shape& shape, int64_t index) {
  Shape position = shape;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    position[axis] = index % shape[axis];
  return to_string(position);
}

}  // namespace

Tensor quick_random(const Shape& shape, uint64_t seed, double low) {
  constexpr int64_t kPeriod = 1'000'003;
  Tensor tensor = Tensor::empty(shape);
  float* values = tensor.data();
  Random random({seed});
  const Precision precision = chosen_precision().value_or(Precision::Fp32);
  std::generate_n(values, std::min(kPeriod, tensor.size()),
                  [&] { return round_to(precision, static_cast<float>(random.uniform(low, 1))); });
  parallel_ranges(tensor.size(), kPeriod, [&](int64_t begin, int64_t end) {
    if (begin > 0) std::copy_n(values, end - begin, values + begin);
  });
  return tensor;
}

void condition(ConvForward& call) {
  avoid_kinks(call.input_norm);
  // With an offset, the result's means are far enough from zero to have a relative error.
  if (call.statistics.mean)
    call.x = quick_random(call.x.shape(), std::bit_cast<uint32_t>(*call.w.data()), -0.5);
  call.statistics.running_mean = call.statistics.running_variance = call.statistics.batches = {};
}
void condition(ConvDataGradient& call) { avoid_kinks(call.norm.in); }
void condition(ConvWeightGradient& call) { avoid_kinks(call.input_norm); }
void condition(BatchNormBackward& call) { avoid_kinks(call.in); }

void allow_for(const ConvForward& done, ConvForward& expected) {
  if (done.statistics.mean) {
    ConvForward of_stored = expected;
    of_stored.y = done.y.to(Device::Cpu).to(DType::F32);
    of_stored.statistics.mean = expected.statistics.mean = expected.statistics.mean.empty_like();
    of_stored.statistics.variance = expected.statistics.variance =
        expected.statistics.mean.empty_like();
    of_stored.finish_unfused();
  }
  // Where two of a window's values nearly tie, either may win.
  if (done.pool.winners && relative_error(done.pool.winners, expected.pool.winners) < 0.01)
    expected.pool.winners = {};
}

Deviation compare(const std::vector<Tensor*>& actual, const std::vector<Tensor*>& expected) {
  Deviation found;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!*expected[i]) continue;
    const Tensor got = actual[i]->to(Device::Cpu).to(DType::F32);
    const Tensor wanted =
        expected[i]->dtype() == DType::F64 ? *expected[i] : expected[i]->to(DType::F32);
    const auto sums_with = wanted.dtype() == DType::F64 ? add_up<double> : add_up<float>;
    const double squares = sums_with(got, DType::F32, wanted, INFINITY).squares;
    const Differences sums = sums_with(got, actual[i]->dtype(), wanted,
                                       std::sqrt(squares / static_cast<double>(got.size())));
    if (sums.differences == 0) continue;
    found.error = std::max(found.error, std::isfinite(sums.differences)
                                            ? std::sqrt(sums.differences / squares)
                                            : INFINITY);
    if (sums.worst <= found.worst) continue;
    found.worst = sums.worst;
    found.where = fmt::format("{} of output {}", position_in(got.shape(), sums.worst_index), i);
  }
  return found;
}

}  // namespace fovea::kernels
