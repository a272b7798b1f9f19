#include <algorithm>

#include "kernels/conv/conv.h"
#include "kernels/example.h"

namespace fovea::kernels {
namespace {

enum class Focus : uint8_t {
  ManyChannels,
  ManyPixels,
  Strides,
  LargeWindow,
  Groups,
  Anything,
  FewInputs,
  FewOutputs,
  Square,
  Pointwise
};
constexpr int kFocuses = 10;

/// The shapes that have kernels of their own.
ConvProblem draw_special(Example& draw, Focus focus) {
  const int64_t few = draw.pick({3, 3, 1, 4});
  int64_t inputs = 7 + draw.size(70);
  int64_t outputs = 7 + draw.size(70);
  Size2 taps = focus == Focus::Square ? 3 : 1;
  ConvGeometry geometry{.padding = focus == Focus::Square ? draw.pick({1, 1, 1, 0, 2}) : 0};
  if (focus == Focus::FewInputs || focus == Focus::FewOutputs) {
    (focus == Focus::FewInputs ? inputs : outputs) = few;
    taps = {draw.pick({1, 3, 7}), draw.pick({2, 3, 7, few < 4 ? 9 : 5})};
    geometry.padding = {taps.height / 2, draw.pick<int64_t>({0, taps.width / 2})};
    if (draw.number() > kFocuses) geometry.stride = draw.integer(1, 2);
  } else if (draw.coin()) {
    inputs = 16 * draw.integer(1, 3);
    outputs = 16 * draw.integer(1, 3);
  }
  const Shape input{draw.integer(1, 3), taps.height + draw.integer(0, 12),
                    taps.width + draw.integer(0, 18), inputs};
  return ConvProblem::from(input, {outputs, taps.height, taps.width, inputs}, geometry);
}

ConvProblem draw_any(Example& draw, Focus focus) {
  const auto either = [&](Focus wanted) { return focus == wanted || focus == Focus::Anything; };
  const int64_t window =
      either(Focus::LargeWindow) ? draw.pick({7, 9, 5, 1}) : draw.pick({1, 2, 3, 3});
  const Size2 taps(window, draw.integer(0, 3) > 0 ? window : draw.integer(1, 4));

  ConvGeometry geometry;
  geometry.padding = {draw.pick<int64_t>({0, taps.height / 2, taps.height}),
                      draw.pick<int64_t>({0, taps.width / 2, taps.width / 2})};
  if (either(Focus::Strides)) geometry.stride = {draw.pick({2, 2, 3, 4}), draw.pick({1, 2, 2, 3})};
  if (either(Focus::Groups) || (focus == Focus::Strides && draw.coin())) {
    geometry.dilation = {draw.integer(1, 3), draw.integer(1, 2)};
  }
  if (focus == Focus::Groups) geometry.groups = draw.integer(2, 4);

  const int64_t most_channels = focus == Focus::ManyChannels ? 130 : 20;
  const int64_t most_side = focus == Focus::ManyPixels ? 40 : 14;
  const int64_t inputs =
      draw.coin() && focus != Focus::ManyChannels ? draw.pick({1, 3}) : draw.size(most_channels);
  const int64_t outputs = draw.size(most_channels) * geometry.groups;
  const auto side = [&](int64_t count, int64_t dilation, int64_t padding) {
    return std::max<int64_t>(0, (count - 1) * dilation - 2 * padding) + draw.integer(1, most_side);
  };
  const Shape input{
      draw.integer(1, 3), side(taps.height, geometry.dilation.height, geometry.padding.height),
      side(taps.width, geometry.dilation.width, geometry.padding.width), inputs * geometry.groups};
  return ConvProblem::from(input, {outputs, taps.height, taps.width, inputs}, geometry);
}

/// Small enough for the emulator to watch every access.
ConvProblem draw_problem(Example& draw) {
  constexpr int64_t kMostFlops = 3'000'000;
  while (true) {
    const auto focus = draw.in_turn<Focus>(kFocuses);
    ConvProblem problem =
        focus > Focus::Anything ? draw_special(draw, focus) : draw_any(draw, focus);
    problem.precision = draw.precision();
    if (problem.flops() <= kMostFlops) return problem;
  }
}

ConvProblem draw_tiled(Example& draw) {
  const bool fills_tiles = draw.coin();
  const int64_t window = fills_tiles ? 1 : draw.pick({1, 2, 3});
  const auto channels = [&] { return 8 * (fills_tiles ? draw.integer(16, 17) : draw.size(6)); };
  const int64_t inputs = channels();
  const Shape input{draw.integer(1, 2), draw.integer(8, 9), fills_tiles ? 8 : draw.integer(3, 12),
                    inputs};
  const ConvGeometry geometry{.stride = fills_tiles ? 1 : draw.integer(1, 2),
                              .padding = window / 2};
  ConvProblem problem = ConvProblem::from(input, {channels(), window, window, inputs}, geometry);
  problem.precision = draw.precision();
  return problem;
}

/// For a variant that takes channels only in large packs. It still gets any window.
ConvProblem draw_packed(Example& draw) {
  constexpr int64_t kMostFlops = 10'000'000;
  while (true) {
    ConvProblem problem = draw.number() % 3 == 2
                              ? draw_tiled(draw)
                              : draw_any(draw, draw.coin() ? Focus::Strides : Focus::Anything);
    problem.in_channels = draw.last_axis(draw.coin() ? problem.in_channels : draw.size(140));
    problem.out_channels = draw.last_axis(draw.coin() ? problem.out_channels : draw.size(140));
    problem.precision = draw.precision();
    if (problem.flops() <= kMostFlops) return problem;
  }
}

/// Some calls have nothing to finish, because the fastest epilogues are for those.
void vary_fusion(ConvForward& call, Example& draw) {
  if (draw.number() % 3 != 2 || draw.coin()) return;
  call.activation = {};
  call.bias = call.residual = {};
}

void vary_fusion(ConvDataGradient& call, Example& draw) {
  const ConvProblem& p = call.problem;
  if (p.in_channels % 8 == 0 && p.out_channels % 8 == 0 && draw.integer(0, 2) > 0)
    call.norm = BatchNormSums::example(p.x().shape(), draw);
}

void vary_fusion(ConvWeightGradient& call, Example& draw) {
  if (call.problem.out_channels > 4 && draw.coin())
    call.dbias = draw.output({call.problem.out_channels});
}

bool takes(Fusion fusion, Fusions offered, Example& draw) {
  return (offered & fusion) != 0 && draw.coin();
}

bool can_pool(const ConvProblem& p) { return p.pooled().size() > 0; }

void add_input_norm(InputNorm& norm, const Tensor& x, Example& draw) {
  norm = {BatchNormInputs::example(x.shape(), draw)};
  norm.x = {};
}

/// For a gradient. A variant that offers it serves no call without it.
void add_pool(const ConvProblem& p, Tensor& dy, FusedPool& pool, Example& draw) {
  dy = draw.factor(p.pooled().shape());
  pool = {true, Tensor::empty(dy.shape(), Device::Cpu, DType::I32)};
  for (int32_t& winner : pool.winners.mutable_values<int32_t>())
    winner = static_cast<int32_t>(draw.integer(FusedPool::kNoWinner, 3));
}

}  // namespace

void add_fusions(ConvForward& call, Fusions offered, Example& draw) {
  if (takes(FusesInputNorm, offered, draw)) add_input_norm(call.input_norm, call.x, draw);
  if (!takes(FusesPooling, offered, draw) || !can_pool(call.problem)) return;
  call.residual = {};
  call.y = Example::blank(call.problem.pooled().shape());
  // Where sums tie, as they do over nothing but zeros, rounding alone decides the winner.
  const ConvProblem& p = call.problem;
  const bool may_tie = 2 * p.rows.padding >= p.rows.taps ||
                       2 * p.columns.padding >= p.columns.taps || call.input_norm.mean;
  call.pool = {true, may_tie ? Tensor() : Tensor::zeros(call.y.shape(), Device::Cpu, DType::I32)};
  if (call.y.size() <= 4 * call.problem.out_channels) call.statistics = {};
}

void add_fusions(ConvDataGradient& call, Fusions offered, Example& draw) {
  if (takes(FusesSums, offered, draw))
    call.norm = BatchNormSums::example(call.problem.x().shape(), draw);
  if ((offered & FusesPooling) != 0) add_pool(call.problem, call.dy, call.pool, draw);
}

void add_fusions(ConvWeightGradient& call, Fusions offered, Example& draw) {
  if (takes(FusesSums, offered, draw)) call.dbias = draw.output({call.problem.out_channels});
  if (takes(FusesInputNorm, offered, draw)) add_input_norm(call.input_norm, call.x, draw);
  if ((offered & FusesPooling) != 0) add_pool(call.problem, call.dy, call.pool, draw);
}

ConvProblem draw_grouped(Example& draw) {
  constexpr int64_t kMostFlops = 1'500'000;
  const int64_t width = draw.number() % 2 == 0 ? 1 : draw.pick({2, 4, 4, 8, 16, 32});
  while (true) {
    const int64_t channels = draw.number() % 8 == 6 ? 300 : 4 * draw.integer(4, 12);
    const int64_t groups = std::max<int64_t>(2, ceil_div(channels, width));
    const Size2 taps = draw.coin() ? Size2(draw.pick({3, 3, 5, 7}))
                                   : Size2(draw.integer(1, 3), draw.integer(1, 5));
    const ConvGeometry geometry{
        draw.coin() ? Size2(draw.integer(1, 2)) : Size2(draw.integer(1, 3), draw.integer(1, 3)),
        {draw.pick<int64_t>({0, taps.height / 2, 3}), draw.pick<int64_t>({0, taps.width / 2, 2})},
        draw.pick({1, 1, 1, 2}),
        groups};
    const Shape input{
        draw.integer(1, 2), (taps.height - 1) * geometry.dilation.height + draw.integer(1, 7),
        (taps.width - 1) * geometry.dilation.width + draw.integer(1, 18), groups * width};
    const int64_t outputs = width == 32 ? draw.pick({16, 32}) : width;
    ConvProblem problem =
        ConvProblem::from(input, {groups * outputs, taps.height, taps.width, width}, geometry);
    problem.precision = draw.precision();
    if (problem.flops() <= kMostFlops) return problem;
  }
}

template <class Pass>
Pass tiled_example(Example& draw) {
  const bool is_tiled = draw.number() % 3 == 2;
  const auto drawn = [&] {
    if (draw.last_axis(1) > 1) return draw_packed(draw);
    return is_tiled ? draw_tiled(draw) : draw_problem(draw);
  };
  Pass call = Pass::example_for(drawn(), draw);
  vary_fusion(call, draw);
  return call;
}

template ConvForward tiled_example(Example&);
template ConvDataGradient tiled_example(Example&);
template ConvWeightGradient tiled_example(Example&);

ConvForward ConvForward::example(Example& draw) { return example_for(draw_problem(draw), draw); }
ConvDataGradient ConvDataGradient::example(Example& draw) {
  return example_for(draw_problem(draw), draw);
}
ConvWeightGradient ConvWeightGradient::example(Example& draw) {
  return example_for(draw_problem(draw), draw);
}

ConvForward ConvForward::example_for(const ConvProblem& p, Example& draw) {
  const Shape channels{p.out_channels};
  ConvForward call{p,
                   draw.activation(),
                   draw.factor(p.x().shape()),
                   draw.factor(p.w().shape()),
                   draw.optional_input(channels),
                   Example::blank(p.y().shape()),
                   draw.optional_input(p.y().shape())};
  // After an activation the mean is well away from zero, where a relative error would mean nothing.
  if (!call.activation.is_identity() && call.y.size() > 4 * p.out_channels) {
    call.statistics = {0.3F,
                       {},
                       Example::blank(channels),
                       Example::blank(channels),
                       draw.input(channels),
                       draw.uniform_tensor(channels, 0.5, 2),
                       Tensor::from<int64_t>({7}, {})};
  }
  return call;
}

ConvDataGradient ConvDataGradient::example_for(const ConvProblem& p, Example& draw) {
  return {p, draw.factor(p.y().shape()), draw.factor(p.w().shape()), draw.output(p.x().shape())};
}

ConvWeightGradient ConvWeightGradient::example_for(const ConvProblem& p, Example& draw) {
  return {p, draw.factor(p.x().shape()), draw.factor(p.y().shape()), draw.output(p.w().shape())};
}

}  // namespace fovea::kernels
