#include "kernels/conv/correlation.h"

#include <algorithm>
#include <numeric>

namespace fovea::kernels {
namespace {

View4 dense_view(const Nhwc& sizes, int64_t offset) {
  return {offset, {sizes.index(1, 0, 0, 0), sizes.index(0, 1, 0, 0), sizes.channels, 1}};
}

/// The input positions `phase`, `phase + stride` and so on, along one axis.
struct PhaseClass {
  Axis axis;          ///< The walk over dy that produces them.
  int64_t first_tap;  ///< The taps that reach them, last first.
  int64_t tap_step;
};

PhaseClass phase_class(const Axis& forward, int64_t phase) {
  const int64_t common = std::gcd(forward.stride, forward.dilation);
  PhaseClass result{.axis = {.input = forward.output,
                             .output = ceil_div(forward.input - phase, forward.stride),
                             .taps = 0,
                             .dilation = forward.dilation / common},
                    .first_tap = 0,
                    .tap_step = -forward.stride / common};
  for (int64_t tap = 0; tap < forward.taps; ++tap) {
    const int64_t shift = tap * forward.dilation - forward.padding - phase;
    if (shift % forward.stride != 0) continue;
    result.axis.taps += 1;
    result.axis.padding = shift / forward.stride;  // Negative padding crops.
    result.first_tap = tap;
  }
  return result;
}

Correlation reverse(const Correlation& forward, int64_t row_phase, int64_t column_phase) {
  const PhaseClass rows = phase_class(forward.rows, row_phase);
  const PhaseClass columns = phase_class(forward.columns, column_phase);
  const View4& w = forward.weight;
  const View4& x = forward.in;
  return {.batch = forward.batch,
          .in_channels = forward.out_channels,
          .out_channels = forward.in_channels,
          .rows = rows.axis,
          .columns = columns.axis,
          .in = forward.out,
          .weight = {w.index(0, rows.first_tap, columns.first_tap, 0),
                     {w.strides[3], w.strides[1] * rows.tap_step, w.strides[2] * columns.tap_step,
                      w.strides[0]}},
          .out = {x.index(0, row_phase, column_phase, 0),
                  {x.strides[0], x.strides[1] * forward.rows.stride,
                   x.strides[2] * forward.columns.stride, 1}}};
}

}  // namespace

Correlation correlation_of_group(const ConvProblem& p, int64_t group) {
  const int64_t first_output = group * p.group_outputs();
  return {p.batch,
          p.group_inputs(),
          p.group_outputs(),
          p.rows,
          p.columns,
          dense_view(p.x(), group * p.group_inputs()),
          dense_view(p.w(), p.w().index(first_output, 0, 0, 0)),
          dense_view(p.y(), first_output)};
}

std::vector<Correlation> forward_correlations(const ConvProblem& p) {
  std::vector<Correlation> groups;
  groups.reserve(p.groups);
  for (int64_t group = 0; group < p.groups; ++group)
    groups.push_back(correlation_of_group(p, group));
  return groups;
}

std::vector<Correlation> data_gradient_classes(const Correlation& forward) {
  const Axis& rows = forward.rows;
  const Axis& columns = forward.columns;
  std::vector<Correlation> classes;
  for (int64_t row = 0; row < std::min(rows.stride, rows.input); ++row) {
    for (int64_t column = 0; column < std::min(columns.stride, columns.input); ++column)
      classes.push_back(reverse(forward, row, column));
  }
  return classes;
}

std::vector<Correlation> data_gradient_correlations(const ConvProblem& p) {
  std::vector<Correlation> classes;
  for (const Correlation& group : forward_correlations(p))
    std::ranges::copy(data_gradient_classes(group), std::back_inserter(classes));
  return classes;
}

}  // namespace fovea::kernels
