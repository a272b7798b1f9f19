#include "kernels/ops/batchnorm/batchnorm.h"

#include <algorithm>
#include <cmath>

#include "kernels/dispatch.h"
#include "kernels/example.h"

namespace fovea::kernels {
namespace {

/// One channel of the forward formula.
template <class T>
struct Channel {
  Channel(const BatchNormInputs& in, int64_t channel)
      : x(in.x.data<T>()),
        residual(in.residual.data<T>()),
        mean(in.mean.data<T>()[channel]),
        deviation(std::sqrt(in.variance.data<T>()[channel] + in.epsilon)),
        weight(in.weight.data<T>()[channel]),
        bias(in.bias.data<T>()[channel]),
        slope(in.slope ? *in.slope.data<T>() : in.activation.slope),
        activation(in.activation) {}

  T normalised(int64_t i) const { return (x[i] - mean) / deviation; }
  T z(int64_t i) const { return normalised(i) * weight + bias + (residual ? residual[i] : 0); }

  T y(int64_t i) const {
    if (activation.is_curved()) return activation.apply(z(i));
    if (z(i) < 0) return slope == 0 ? 0 : z(i) * slope;
    return z(i);
  }

  T derivative(T at) const {
    if (activation.is_curved()) return activation.derivative(at);
    return at > 0 ? 1 : slope;
  }

  const T* x;
  const T* residual;
  T mean;
  T deviation;
  T weight;
  T bias;
  T slope;
  Activation activation;
};

Shape draw_shape(Example& draw) {
  const bool is_long = draw.number() % 3 == 0;  // Long enough to be cut into slices.
  if (is_long)
    return {draw.integer(2, 3), draw.integer(900, 1100), draw.last_axis(draw.pick({1, 3, 4, 16}))};
  return {draw.integer(2, 3), draw.size(9), draw.size(9),
          draw.last_axis(draw.number() % 3 == 1 ? 4 * draw.size(40) : draw.size(130))};
}

BatchNormInputs draw_inputs(const Shape& shape, Example& draw, bool has_residual) {
  const int64_t channels = shape.back();
  BatchNormInputs in{1e-2F,
                     draw.activation(),
                     draw.factor(shape),
                     draw.input({channels}),
                     draw.uniform_tensor({channels}, 0.5, 2),
                     draw.uniform_tensor({channels}, 0.5, 2),
                     draw.input({channels}),
                     has_residual ? draw.input(shape) : Tensor()};
  if (draw.number() % 4 == 1) {
    in.activation = Activation::prelu();
    in.slope = draw.input({1});
  }
  // At a kink, rounding alone would decide the gradient. All kinks lie at multiples of 3.
  for (int64_t c = 0; c < channels; ++c) {
    const Channel<float> channel(in, c);
    for (int64_t i = c; i < in.x.size(); i += channels) {
      if (std::abs(std::remainder(channel.z(i), 3)) < 1e-3F)
        in.x.data()[i] = round_to(draw.precision(), in.x.data()[i] + 0.1F);
    }
  }
  return in;
}

}  // namespace

void BatchNormStatistics::reference() const {
  const int64_t channels = x.dim(-1);
  const double rows = static_cast<double>(x.size()) / static_cast<double>(channels);
  const auto* values = x.data<double>();
  if (batches) *batches.data<int64_t>() += 1;
  for (int64_t c = 0; c < channels; ++c) {
    // Summing offsets from one value gives a constant channel a variance of exactly 0.
    const double pivot = rows > 0 && std::isfinite(values[c]) ? values[c] : 0;
    double offsets = 0;
    double squares = 0;
    for (int64_t i = c; i < x.size(); i += channels) offsets += values[i] - pivot;
    const double average = pivot + offsets / rows;
    for (int64_t i = c; i < x.size(); i += channels) squares += std::pow(values[i] - average, 2);
    mean.data<double>()[c] = average;
    variance.data<double>()[c] = squares / rows;
    if (!running_mean) continue;
    double& old_mean = running_mean.data<double>()[c];
    double& old_variance = running_variance.data<double>()[c];
    old_mean = std::lerp(old_mean, average, double{momentum});
    old_variance = std::lerp(old_variance, squares / (rows - 1), double{momentum});
  }
}

void BatchNormForward::reference() const {
  auto* out = y.data<double>();
  const int64_t channels = in.channels();
  for (int64_t c = 0; c < channels; ++c) {
    const Channel<double> channel(in, c);
    for (int64_t i = c; i < y.size(); i += channels) out[i] = channel.y(i);
  }
}

Tensor normalised(const BatchNormInputs& in) {
  Tensor y = in.x.empty_like();
  run(BatchNormForward{in, y});
  return y;
}

void BatchNormSums::reference(const Tensor& gradient) const {
  const int64_t channels = in.channels();
  auto* values = gradient.data<double>();
  for (int64_t c = 0; c < channels; ++c) {
    const Channel<double> channel(in, c);
    double* sum = sums.data<double>() + 4 * c;
    std::fill_n(sum, 4, 0.0);
    for (int64_t i = c; i < gradient.size(); i += channels) {
      const double z = y ? y.data<double>()[i] : channel.z(i);
      sum[2] += values[i] * std::min(z, 0.0);
      values[i] *= channel.derivative(z);
      sum[0] += values[i];
      sum[1] += values[i] * channel.normalised(i);
    }
  }
}

void BatchNormBackward::reference() const {
  const int64_t channels = in.channels();
  const Tensor dz = dy.clone();
  const Tensor totals = sums ? sums : dy.new_empty({channels, 4});
  if (!sums) BatchNormSums{in, y, totals}.reference(dz);

  const double share = statistics_depend_on_x ? 1.0 / static_cast<double>(in.rows()) : 0;
  const auto store = [](const Output& output, int64_t index, double value) {
    if (output.tensor) OutputView<double>(output).store(index, value);
  };
  double slope_sum = 0;
  for (int64_t c = 0; c < channels; ++c) {
    const Channel<double> channel(in, c);
    const double* sum = totals.data<double>() + 4 * c;
    store(dbias, c, sum[0]);
    store(dweight, c, sum[1]);
    slope_sum += sum[2];
    for (int64_t i = c; i < dy.size(); i += channels) {
      const double through_statistics = share * (sum[0] + channel.normalised(i) * sum[1]);
      const double gradient = dz.data<double>()[i];
      store(dx, i, (gradient - through_statistics) * channel.weight / channel.deviation);
      store(dresidual, i, gradient);
    }
  }
  store(dslope, 0, slope_sum);
}

BatchNormStatistics BatchNormStatistics::example(Example& draw) {
  const Shape shape = draw_shape(draw);
  const Shape channels{shape.back()};
  const bool has_running = draw.number() % 4 != 3;
  return {0.3F,
          draw.normal_tensor(shape, draw.pick({1.0, 1000.0})),
          Example::blank(channels),
          Example::blank(channels),
          has_running ? draw.input(channels) : Tensor(),
          has_running ? draw.uniform_tensor(channels, 0.5, 2) : Tensor(),
          has_running ? Tensor::from<int64_t>({7}, {}) : Tensor()};
}

BatchNormForward BatchNormForward::example(Example& draw) {
  const BatchNormInputs in = draw_inputs(draw_shape(draw), draw, draw.number() % 5 < 2);
  return {in, Example::blank(in.x.shape())};
}

BatchNormInputs BatchNormInputs::example(const Shape& shape, Example& draw) {
  BatchNormInputs in = draw_inputs(shape, draw, /*has_residual=*/false);
  if (in.activation.is_curved()) in.activation = {};
  return in;
}

BatchNormSums BatchNormSums::example(const Shape& shape, Example& draw) {
  const BatchNormInputs in = BatchNormInputs::example(shape, draw);
  return {in, in.slope ? Tensor() : draw.optional_input(shape), Example::blank({shape.back(), 4})};
}

BatchNormBackward BatchNormBackward::example(Example& draw) {
  const BatchNormInputs in = draw_inputs(draw_shape(draw), draw, /*has_residual=*/false);
  const Tensor y = in.activation.keeps_sign() ? draw.optional_input(in.x.shape()) : Tensor();
  const auto gradient_for = [&](const Tensor& input) {
    return input && draw.integer(0, 4) > 0 ? draw.output(input.shape()) : Output();
  };
  return {in,
          draw.integer(0, 3) > 0,
          draw.normal_tensor(in.x.shape(), 0.5),
          gradient_for(in.x),
          gradient_for(in.weight),
          gradient_for(in.bias),
          gradient_for(y),
          gradient_for(in.slope),
          y,
          draw.number() % 7 == 5 ? draw.normal_tensor({in.channels(), 4}, 1) : Tensor()};
}

}  // namespace fovea::kernels
