// Which calls the Winograd kernels serve.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/cpu/targets.h"
#include "kernels/example.h"

namespace fovea::kernels {

template <class Pass>
bool suits_winograd(const Pass& call) {
  const ConvProblem& p = call.problem;
  const auto is_plain_three = [](const Axis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return is_plain_three(p.rows) && is_plain_three(p.columns) && p.groups == 1 &&
         p.in_channels % kWidestVector == 0 && p.out_channels % kWidestVector == 0;
}

/// Compares multiplications for each pair of channels. A tile takes 36, even where it hangs over an
/// edge, and transforming the weights costs about as much as 8 more tiles. Direct convolution takes
/// 9 for each pixel, counted as 7 because it has no transforms to pay for.
template <class Pass>
bool winograd_pays(const Pass& call) {
  const Nhwc y = call.problem.y();
  const int64_t tiles = y.batch * ceil_div(y.height, 4) * ceil_div(y.width, 4);
  return 36 * (tiles + 8) < 7 * y.batch * y.height * y.width;
}

/// Examples take turns to have many inputs, many outputs, or many tiles.
template <class Pass>
Pass winograd_example(Example& draw) {
  const int turn = draw.number() % 3;
  const int64_t inputs = 16 * (turn == 0 ? draw.integer(2, 9) : 1);
  const int64_t outputs = 16 * (turn == 1 ? draw.integer(2, 9) : 1);
  const int64_t side = turn == 2 ? 16 : 5;
  const Shape input{draw.integer(1, 2), 2 + draw.integer(1, side), 2 + draw.integer(1, side),
                    inputs};
  return Pass::example_for(
      ConvProblem::from(input, {outputs, 3, 3, inputs},
                        {.padding = {draw.pick({1, 1, 0, 3}), draw.pick({1, 1, 0, 2})}}),
      draw);
}

}  // namespace fovea::kernels
