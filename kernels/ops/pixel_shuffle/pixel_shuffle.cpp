#include "kernels/ops/pixel_shuffle/pixel_shuffle.h"

#include "kernels/example.h"

namespace fovea::kernels {

void PixelShuffle::reference() const {
  const auto* source = from.data<double>();
  const OutputView<double> out(to);
  const auto* before_prelu = to_wide ? source : x.data<double>();
  double slope_sum = 0;
  for (int64_t deep_index = 0; deep_index < deep.size(); ++deep_index) {
    const auto [image, row, column, channel] = deep.position(deep_index);
    const int64_t wide_index =
        wide().index(image, row * factor + channel / factor % factor,
                     column * factor + channel % factor, channel / (factor * factor));
    double value = source[to_wide ? deep_index : wide_index];
    if (slope && before_prelu[deep_index] <= 0) {
      slope_sum += value * before_prelu[deep_index];
      value *= *slope.data<double>();
    }
    out.store(to_wide ? wide_index : deep_index, value);
  }
  if (dslope.tensor) OutputView<double>(dslope).store(0, slope_sum);
}

PixelShuffle PixelShuffle::example(Example& draw) {
  const bool is_usual = draw.number() % 3 == 0;
  const int64_t factor = is_usual ? 2 : draw.pick({2, 2, 1, 3, 4});
  PixelShuffle call{
      {draw.integer(1, 2), draw.size(5), draw.size(7),
       draw.last_axis(is_usual ? 4 * draw.size(17) : draw.size(35)) * factor * factor},
      factor,
      draw.number() % 2 == 0};
  call.from = draw.input((call.to_wide ? call.deep : call.wide()).shape());
  call.to = draw.output((call.to_wide ? call.wide() : call.deep).shape());
  if (draw.number() % 4 < 2) return call;
  call.slope = draw.input({1});
  if (call.to_wide) return call;
  // So that dslope is not lost in its rounding.
  call.from = draw.normal_tensor(call.from.shape(), 0.5);
  call.x = draw.input(call.deep.shape());
  if (draw.integer(0, 3) > 0) call.dslope = draw.output({1});
  return call;
}

}  // namespace fovea::kernels
