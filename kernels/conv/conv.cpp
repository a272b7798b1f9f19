#include "kernels/conv/conv.h"

#include <algorithm>

#include "kernels/dispatch.h"
#include "kernels/ops/pool/pool.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

/// Calls term(x index, w index, y index) for every product in y = conv(x, w). All three passes sum
/// these same terms, and differ only in which of the three tensors receives them.
template <class Term>
void for_each_term(const ConvProblem& p, Term term) {
  for (int64_t y_index = 0; y_index < p.y().size(); ++y_index) {
    const Position out = p.y().position(y_index);
    const int64_t first_channel = out.channel / p.group_outputs() * p.group_inputs();
    for (int64_t r = 0; r < p.rows.taps; ++r) {
      for (int64_t s = 0; s < p.columns.taps; ++s) {
        const int64_t row = p.rows.input_at(out.row, r);
        const int64_t column = p.columns.input_at(out.column, s);
        if (!p.rows.inside(row) || !p.columns.inside(column)) continue;
        const int64_t x_index = p.x().index(out.image, row, column, first_channel);
        const int64_t w_index = p.w().index(out.channel, r, s, 0);
        for (int64_t c = 0, count = p.group_inputs(); c < count; ++c) {
          term(x_index + c, w_index + c, y_index);
        }
      }
    }
  }
}

double* start_sums(const Output& output) {
  auto* sums = output.tensor.data<double>();
  if (!output.accumulate) std::fill_n(sums, output.tensor.size(), 0.0);
  return sums;
}

PoolProblem pool_after(const ConvProblem& problem) {
  return PoolProblem::from("max_pool", problem.y().shape(), {});
}

}  // namespace

ConvProblem ConvProblem::from(const Shape& input, const Shape& weight,
                              const ConvGeometry& geometry) {
  const Nhwc x = image_sizes("conv2d", input);
  if (weight.size() != 4) {
    fail("conv2d: expected weights of [out, height, width, in], but got {}", to_string(weight));
  }
  const auto& [stride, padding, dilation, groups] = geometry;
  if (groups < 1 || weight[0] % groups != 0) {
    fail("conv2d: {} output channels do not split into {} groups", weight[0], groups);
  }
  if (weight[3] * groups != x.channels) {
    fail("conv2d: the weights {} take {} channels, but the input {} has {}", to_string(weight),
         weight[3] * groups, to_string(input), x.channels);
  }
  return {x.batch,
          x.channels,
          weight[0],
          groups,
          fit_axis("conv2d", {.input = x.height,
                              .taps = weight[1],
                              .stride = stride.height,
                              .padding = padding.height,
                              .dilation = dilation.height}),
          fit_axis("conv2d", {.input = x.width,
                              .taps = weight[2],
                              .stride = stride.width,
                              .padding = padding.width,
                              .dilation = dilation.width}),
          chosen_precision().value_or(Precision::Fp32)};
}

Tensor InputNorm::applied_to(const Tensor& input) const {
  if (!mean) return input;
  return normalised({epsilon, activation, input, mean, variance, weight, bias, {}, slope});
}

Tensor FusedPool::spread(const ConvProblem& problem, const Tensor& dy) const {
  if (!is_wanted) return dy;
  Tensor spread = dy.new_empty(problem.y().shape());
  run(MaxPoolBackward{pool_after(problem), dy, winners, {spread}});
  return spread;
}

void ConvForward::reference() const {
  const Tensor normalised = input_norm.applied_to(x);
  const Tensor unpooled = pool.is_wanted ? y.new_empty(problem.y().shape()) : y;
  const auto* input = normalised.data<double>();
  const auto* weight = w.data<double>();
  double* sums = start_sums({unpooled});
  if (residual) std::copy_n(residual.data<double>(), y.size(), sums);
  for_each_term(problem,
                [&](int64_t xi, int64_t wi, int64_t yi) { sums[yi] += input[xi] * weight[wi]; });
  if (pool.is_wanted) MaxPoolForward{pool_after(problem), unpooled, y, pool.winners}.reference();

  const auto* shift = bias.data<double>();
  auto* result = y.data<double>();
  for (int64_t i = 0; i < y.size(); ++i) {
    result[i] = activation.apply(result[i] + (bias ? shift[i % problem.out_channels] : 0));
    if (pool.winners && activation.slope == 0 && !(result[i] > 0))
      pool.winners.data<int32_t>()[i] = FusedPool::kNoWinner;
  }
  finish_unfused();
}

void ConvForward::finish_unfused() const {
  if (!statistics.mean) return;
  BatchNormStatistics of_y = statistics;
  of_y.x = y;
  run(of_y);
}

void ConvDataGradient::reference() const {
  const Tensor spread = pool.spread(problem, dy);
  const auto* upstream = spread.data<double>();
  const auto* weight = w.data<double>();
  double* sums = start_sums(dx);
  for_each_term(problem,
                [&](int64_t xi, int64_t wi, int64_t yi) { sums[xi] += upstream[yi] * weight[wi]; });
  if (norm.sums) norm.reference(dx.tensor);
}

void ConvWeightGradient::reference() const {
  const Tensor spread = pool.spread(problem, dy);
  const Tensor normalised = input_norm.applied_to(x);
  const auto* upstream = spread.data<double>();
  const auto* input = normalised.data<double>();
  double* sums = start_sums(dw);
  for_each_term(problem,
                [&](int64_t xi, int64_t wi, int64_t yi) { sums[wi] += upstream[yi] * input[xi]; });
  if (!dbias.tensor) return;
  double* bias_sums = start_sums(dbias);
  for (int64_t i = 0; i < spread.size(); ++i) bias_sums[i % problem.out_channels] += upstream[i];
}

}  // namespace fovea::kernels
