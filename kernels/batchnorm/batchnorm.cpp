#include "kernels/batchnorm/batchnorm.h"

#include <algorithm>
#include <cmath>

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
        slope(in.slope ? *in.slope.data<T>() : in.activation.slope) {}

  T normalised(int64_t i) const { return (x[i] - mean) / deviation; }
  T z(int64_t i) const { return normalised(i) * weight + bias + (residual ? residual[i] : 0); }

  T y(int64_t i) const {
    if (z(i) < 0) return slope == 0 ? 0 : z(i) * slope;
    return z(i);
  }

  const T* x;
  const T* residual;
  T mean;
  T deviation;
  T weight;
  T bias;
  T slope;
};

Shape draw_shape(Example& draw) {
  const bool is_long = draw.number() % 3 == 0;  // Long enough to be cut into slices.
  if (is_long) return {draw.integer(2, 3), draw.integer(900, 1100), draw.pick({1, 3, 4, 16})};
  return {draw.integer(2, 3), draw.size(9), draw.size(9),
          draw.number() % 3 == 1 ? 4 * draw.size(40) : draw.size(130)};
}

BatchNormInputs draw_inputs(Example& draw, bool has_residual) {
  const Shape shape = draw_shape(draw);
  const int64_t channels = shape.back();
  BatchNormInputs in{1e-2F,
                     draw.pick({Activation(), Activation::relu(), Activation::leaky_relu(0.2F)}),
                     draw.input(shape),
                     draw.input({channels}),
                     draw.uniform_tensor({channels}, 0.5, 2),
                     draw.uniform_tensor({channels}, 0.5, 2),
                     draw.input({channels}),
                     has_residual ? draw.input(shape) : Tensor()};
  if (draw.number() % 4 == 1) in.slope = draw.input({1});
  // At the activation's kink, rounding alone would decide the gradient.
  for (int64_t c = 0; c < channels; ++c) {
    const Channel<float> channel(in, c);
    for (int64_t i = c; i < in.x.size(); i += channels) {
      if (std::abs(channel.z(i)) < 1e-3F) in.x.data()[i] += 0.1F;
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
    double sum = 0;
    double squares = 0;
    for (int64_t i = c; i < x.size(); i += channels) sum += values[i];
    for (int64_t i = c; i < x.size(); i += channels) squares += std::pow(values[i] - sum / rows, 2);
    mean.data<double>()[c] = sum / rows;
    variance.data<double>()[c] = squares / rows;
    if (!running_mean) continue;
    double& old_mean = running_mean.data<double>()[c];
    double& old_variance = running_variance.data<double>()[c];
    old_mean = std::lerp(old_mean, sum / rows, double{momentum});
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

void BatchNormBackward::reference() const {
  const int64_t channels = in.channels();
  const double share = statistics_depend_on_x ? 1.0 / static_cast<double>(in.rows()) : 0;
  const auto* upstream = dy.data<double>();
  const auto store = [](const Output& output, int64_t index, double value) {
    if (output.tensor) OutputView<double>(output).store(index, value);
  };
  double slope_sum = 0;
  for (int64_t c = 0; c < channels; ++c) {
    const Channel<double> channel(in, c);
    const auto dz = [&](int64_t i) {
      return upstream[i] * ((y ? y.data<double>()[i] : channel.z(i)) > 0 ? 1 : channel.slope);
    };
    double bias_sum = 0;
    double weight_sum = 0;
    for (int64_t i = c; i < dy.size(); i += channels) {
      bias_sum += dz(i);
      weight_sum += dz(i) * channel.normalised(i);
      slope_sum += upstream[i] * std::min(channel.z(i), 0.0);
    }
    store(dbias, c, bias_sum);
    store(dweight, c, weight_sum);
    for (int64_t i = c; i < dy.size(); i += channels) {
      const double through_statistics = share * (bias_sum + channel.normalised(i) * weight_sum);
      const double gradient = dz(i);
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
  const BatchNormInputs in = draw_inputs(draw, draw.number() % 5 < 2);
  return {in, Example::blank(in.x.shape())};
}

BatchNormBackward BatchNormBackward::example(Example& draw) {
  const BatchNormInputs in = draw_inputs(draw, /*has_residual=*/false);
  const Tensor y = in.slope ? Tensor() : draw.optional_input(in.x.shape());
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
          y};
}

}  // namespace fovea::kernels
