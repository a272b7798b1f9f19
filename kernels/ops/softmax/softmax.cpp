#include "kernels/ops/softmax/softmax.h"

#include <algorithm>
#include <cmath>

#include "kernels/example.h"

namespace fovea::kernels {
namespace {

double log_sum_exp(std::span<const double> row) {
  const double largest = std::ranges::max(row);
  double sum = 0;
  for (const double value : row) sum += std::exp(value - largest);
  return largest + std::log(sum);
}

Tensor draw_logits(Example& draw) {
  const Shape shape{1 + draw.size(20), draw.number() % 6 == 5 ? 1000 : 1 + draw.size(130)};
  return draw.normal_tensor(shape, draw.pick({0, 200, -200}), 2);
}

}  // namespace

void SoftmaxForward::reference() const {
  const int64_t width = x.dim(-1);
  const std::span<const double> in = x.values<double>();
  auto* out = y.data<double>();
  for (int64_t first = 0; first < x.size(); first += width) {
    const double shift = log_sum_exp(in.subspan(first, width));
    for (int64_t i = first; i < first + width; ++i) {
      out[i] = logarithm ? in[i] - shift : std::exp(in[i] - shift);
    }
  }
}

void SoftmaxBackward::reference() const {
  const int64_t width = y.dim(-1);
  const auto* result = y.data<double>();
  const auto* upstream = dy.data<double>();
  const OutputView<double> out(dx);
  for (int64_t first = 0; first < y.size(); first += width) {
    double sum = 0;
    for (int64_t i = first; i < first + width; ++i) {
      sum += upstream[i] * (logarithm ? 1 : result[i]);
    }
    for (int64_t i = first; i < first + width; ++i) {
      out.store(
          i, logarithm ? upstream[i] - std::exp(result[i]) * sum : result[i] * (upstream[i] - sum));
    }
  }
}

void CrossEntropy::reference() const {
  const int64_t classes = logits.dim(1);
  for (int64_t row = 0; row < logits.dim(0); ++row) {
    const std::span<const double> in = logits.values<double>().subspan(row * classes, classes);
    const int32_t label = labels.data<int32_t>()[row];
    const double shift = log_sum_exp(in);
    double loss = label >= 0 && label < classes ? 0 : NAN;
    for (int64_t c = 0; c < classes; ++c) {
      const double target =
          smoothing / static_cast<double>(classes) + (c == label ? 1.0 - smoothing : 0);
      if (target > 0) loss -= target * (in[c] - shift);
      gradient.data<double>()[row * classes + c] = std::exp(in[c] - shift) - target;
    }
    losses.data<double>()[row] = loss;
  }
}

SoftmaxForward SoftmaxForward::example(Example& draw) {
  const Tensor x = draw_logits(draw);
  return {draw.coin(), x, Example::blank(x.shape())};
}

SoftmaxBackward SoftmaxBackward::example(Example& draw) {
  const Shape shape = draw_logits(draw).shape();
  return {draw.coin(), draw.uniform_tensor(shape, -1, 1), draw.input(shape), draw.output(shape)};
}

CrossEntropy CrossEntropy::example(Example& draw) {
  const Tensor logits = draw_logits(draw);
  const int64_t rows = logits.dim(0);
  Tensor labels = draw.uniform_tensor({rows}, 0, static_cast<double>(logits.dim(1))).to(DType::I32);
  if (draw.number() % 4 == 3) labels.mutable_values<int32_t>()[0] = draw.pick({-1, 100'000});
  return {draw.pick({0.0F, 0.1F}), logits, labels, Example::blank({rows}),
          Example::blank(logits.shape())};
}

}  // namespace fovea::kernels
