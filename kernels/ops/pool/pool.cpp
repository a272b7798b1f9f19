#include "kernels/ops/pool/pool.h"

#include <algorithm>
#include <cmath>

#include "kernels/example.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

/// Adds dy * weight(y index, tap) to every input of every window.
template <class Weight>
void scatter(const PoolProblem& p, const Tensor& dy, const Output& dx, Weight weight) {
  auto* sums = dx.tensor.data<double>();
  const auto* upstream = dy.data<double>();
  if (!dx.accumulate) std::fill_n(sums, p.x().size(), 0.0);
  for (int64_t out = 0; out < p.y().size(); ++out) {
    p.for_each_input(p.y().position(out), [&](int64_t in, int32_t tap) {
      sums[in] += upstream[out] * weight(out, tap);
    });
  }
}

PoolProblem draw_problem(Example& draw) {
  const Size2 window =
      draw.coin() ? Size2(draw.pick({2, 3})) : Size2(draw.integer(1, 7), draw.integer(1, 3));
  const PoolGeometry geometry{
      window,
      draw.coin() ? window : Size2(draw.integer(1, 3), draw.integer(1, 2)),
      {draw.integer(0, window.height / 2), draw.integer(0, window.width / 2)},
      draw.coin(),
      draw.coin()};
  const Shape input{draw.integer(1, 3), window.height + draw.integer(0, 8),
                    window.width + draw.integer(0, 8),
                    draw.last_axis(draw.number() % 2 == 0 ? 4 * draw.size(10) : draw.size(40))};
  return PoolProblem::from("example", input, geometry);
}

}  // namespace

PoolProblem PoolProblem::from(std::string_view op, const Shape& input,
                              const PoolGeometry& geometry) {
  const Nhwc x = image_sizes(op, input);
  const auto fit = [&](int64_t size, int64_t taps, int64_t stride, int64_t padding) {
    if (2 * padding > taps) fail("{}: padding {} is over half the window of {}", op, padding, taps);
    const int64_t overhang = geometry.ceil_mode ? std::max<int64_t>(stride - 1, 0) : 0;
    Axis axis = fit_axis(
        op, {.input = size + overhang, .taps = taps, .stride = stride, .padding = padding});
    axis.input = size;
    if (axis.input_at(axis.output - 1, 0) >= size) axis.output -= 1;  // It would cover no input.
    return axis;
  };
  const auto& [window, stride, padding, ceil_mode, counts_padding] = geometry;
  return {x.batch, x.channels, fit(x.height, window.height, stride.height, padding.height),
          fit(x.width, window.width, stride.width, padding.width), counts_padding};
}

void MaxPoolForward::reference() const {
  const auto* input = x.data<double>();
  for (int64_t out = 0; out < y.size(); ++out) {
    double best = 0;
    int32_t winner = -1;
    problem.for_each_input(problem.y().position(out), [&](int64_t in, int32_t tap) {
      if (winner < 0 || input[in] > best || std::isnan(input[in])) {
        best = input[in];
        winner = tap;
      }
    });
    y.data<double>()[out] = best;
    if (winners) winners.data<int32_t>()[out] = winner;
  }
}

void MaxPoolBackward::reference() const {
  const auto* winner = winners.data<int32_t>();
  scatter(problem, dy, dx, [&](int64_t out, int32_t tap) { return winner[out] == tap ? 1 : 0; });
}

void AvgPoolForward::reference() const {
  const auto* input = x.data<double>();
  for (int64_t out = 0; out < y.size(); ++out) {
    double sum = 0;
    const Position at = problem.y().position(out);
    problem.for_each_input(at, [&](int64_t in, int32_t) { sum += input[in]; });
    y.data<double>()[out] = sum / problem.divisor(at.row, at.column);
  }
}

void AvgPoolBackward::reference() const {
  scatter(problem, dy, dx, [&](int64_t out, int32_t) {
    const Position at = problem.y().position(out);
    return 1.0 / problem.divisor(at.row, at.column);
  });
}

MaxPoolForward MaxPoolForward::example(Example& draw) {
  const PoolProblem p = draw_problem(draw);
  Tensor x = draw.input(p.x().shape());
  for (float& value : x.mutable_values()) value = std::round(value * 2);  // Makes ties.
  const Tensor winners = Tensor::full(p.y().shape(), -1, Device::Cpu, DType::I32);
  return {p, x, Example::blank(p.y().shape()), draw.integer(0, 3) > 0 ? winners : Tensor()};
}

MaxPoolBackward MaxPoolBackward::example(Example& draw) {
  const PoolProblem p = draw_problem(draw);
  const Tensor winners = draw.uniform_tensor(p.y().shape(), 0, static_cast<double>(p.taps()));
  return {p, draw.input(p.y().shape()), winners.to(DType::I32), draw.output(p.x().shape())};
}

AvgPoolForward AvgPoolForward::example(Example& draw) {
  const PoolProblem p = draw_problem(draw);
  return {p, draw.input(p.x().shape()), Example::blank(p.y().shape())};
}

AvgPoolBackward AvgPoolBackward::example(Example& draw) {
  const PoolProblem p = draw_problem(draw);
  return {p, draw.input(p.y().shape()), draw.output(p.x().shape())};
}

}  // namespace fovea::kernels
