// Which calls the Winograd kernels serve.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/cpu/targets.h"
#include "kernels/example.h"

namespace fovea::kernels {

/// The weight gradient's sums are long, and the last transform magnifies their rounding.
constexpr double kWinogradWeightTolerance = 5e-5;

template <class Pass>
bool suits_winograd(const Pass& call) {
  const ConvProblem& p = call.problem;
  const auto is_plain_three = [](const Axis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return is_plain_three(p.rows) && is_plain_three(p.columns) && p.groups == 1;
}

/// Compares multiplications for each pair of channels. A tile takes 36, even where it hangs over an
/// edge, and transforming the weights costs about as much as 6 more tiles. Direct convolution takes
/// 9 for each pixel, counted as 7 because it has no transforms to pay for. With very few channels
/// on either side, the transforms cost more than all the multiplications.
template <class Pass>
bool winograd_pays(const Pass& call) {
  const Nhwc y = call.problem.y();
  const int64_t tiles = y.batch * ceil_div(y.height, 4) * ceil_div(y.width, 4);
  const int64_t channels = std::min(call.problem.in_channels, y.channels);
  return channels >= 8 && 36 * (tiles + 6) < 7 * y.batch * y.height * y.width;
}

inline int64_t pieces_along(const Axis& axis) { return ceil_div(axis.taps, 3); }

/// The convolution whose filters are the 3 x 3 pieces of a larger one's; see large_window.cpp. It
/// leaves out the results that would see only padding.
inline ConvProblem cut_into_pieces(ConvProblem p) {
  p.out_channels =
      round_up(p.out_channels * pieces_along(p.rows) * pieces_along(p.columns), kWidestVector);
  for (Axis* axis : {&p.rows, &p.columns}) {
    const int64_t padding = std::min<int64_t>(axis->padding, 2);
    const int64_t reach = axis->output + 3 * (pieces_along(*axis) - 1) - (axis->padding - padding);
    *axis = {.input = axis->input,
             .output = std::min(reach, axis->input + padding),
             .taps = 3,
             .padding = padding};
  }
  return p;
}

/// Examples take turns to have many inputs, many outputs, many tiles, or many weights. Half of them
/// have channels that do not fill their last vector.
template <class Pass>
Pass winograd_example(Example& draw) {
  const int turn = draw.number() % 4;
  const auto channels = [&](bool are_many) {
    int64_t vectors = turn == 3 ? draw.integer(9, 10) : 1;
    if (are_many) vectors = draw.integer(2, 9);
    return 16 * vectors - (draw.coin() ? draw.pick({8, 8, 1, 13}) : 0);
  };
  const int64_t inputs = channels(turn == 0);
  const int64_t outputs = channels(turn == 1);
  const int64_t side = turn == 2 ? 16 : 5;
  const Shape input{draw.integer(1, 2), 2 + draw.integer(1, side), 2 + draw.integer(1, side),
                    inputs};
  return Pass::example_for(
      ConvProblem::from(input, {outputs, 3, 3, inputs},
                        {.padding = {draw.pick({1, 1, 0, 3}), draw.pick({1, 1, 0, 2})}}),
      draw);
}

}  // namespace fovea::kernels
