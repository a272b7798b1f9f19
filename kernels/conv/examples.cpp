#include <algorithm>

#include "kernels/conv/conv.h"
#include "kernels/example.h"

namespace fovea::kernels {
namespace {

enum class Focus : uint8_t { ManyChannels, ManyPixels, Strides, LargeWindow, Groups, Anything };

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
    const ConvProblem problem = draw_any(draw, draw.in_turn<Focus>(6));
    if (problem.flops() <= kMostFlops) return problem;
  }
}

}  // namespace

ConvForward ConvForward::example(Example& draw) {
  const ConvProblem p = draw_problem(draw);
  return {p,
          draw.pick({Activation(), Activation::relu(), Activation::leaky_relu(0.2F)}),
          draw.input(p.x().shape()),
          draw.input(p.w().shape()),
          draw.optional_input({p.out_channels}),
          Example::blank(p.y().shape()),
          draw.optional_input(p.y().shape())};
}

ConvDataGradient ConvDataGradient::example(Example& draw) {
  const ConvProblem p = draw_problem(draw);
  return {p, draw.input(p.y().shape()), draw.input(p.w().shape()), draw.output(p.x().shape())};
}

ConvWeightGradient ConvWeightGradient::example(Example& draw) {
  const ConvProblem p = draw_problem(draw);
  return {p, draw.input(p.x().shape()), draw.input(p.y().shape()), draw.output(p.w().shape())};
}

}  // namespace fovea::kernels
