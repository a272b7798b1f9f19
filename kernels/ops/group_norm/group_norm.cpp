#include "kernels/ops/group_norm/group_norm.h"

#include <cmath>

#include "kernels/example.h"

namespace fovea::kernels {
namespace {

/// Calls visit(index, channel) for the values of one group, which are numbered through the batch.
template <class Visit>
void for_each_in_group(const GroupSizes& sizes, int64_t group, Visit visit) {
  for (int64_t i = 0; i < sizes.count(); ++i) {
    const int64_t channel = group % sizes.groups * sizes.width() + i % sizes.width();
    const int64_t pixel = group / sizes.groups * sizes.pixels + i / sizes.width();
    visit(pixel * sizes.channels + channel, channel);
  }
}

}  // namespace

void GroupNormForward::reference() const {
  const GroupSizes sizes(x, statistics);
  const auto count = static_cast<double>(sizes.count());
  const auto* values = x.data<double>();
  for (int64_t group = 0; group < sizes.samples * sizes.groups; ++group) {
    double mean = 0;
    double variance = 0;
    for_each_in_group(sizes, group, [&](int64_t i, int64_t) { mean += values[i] / count; });
    for_each_in_group(sizes, group, [&](int64_t i, int64_t) {
      variance += std::pow(values[i] - mean, 2) / count;
    });
    const double scale = 1 / std::sqrt(variance + epsilon);
    statistics.data<double>()[2 * group] = mean;
    statistics.data<double>()[2 * group + 1] = scale;
    for_each_in_group(sizes, group, [&](int64_t i, int64_t c) {
      y.data<double>()[i] =
          (values[i] - mean) * scale * weight.data<double>()[c] + bias.data<double>()[c];
    });
  }
}

void GroupNormBackward::reference() const {
  const GroupSizes sizes(x, statistics);
  const auto count = static_cast<double>(sizes.count());
  auto* standard = normalised.data<double>();
  const auto gradient = [&](int64_t i, int64_t c) {
    return dy.data<double>()[i] * weight.data<double>()[c];
  };
  for (int64_t group = 0; group < sizes.samples * sizes.groups; ++group) {
    const double mean = statistics.data<double>()[2 * group];
    const double scale = statistics.data<double>()[2 * group + 1];
    double through_mean = 0;
    double through_variance = 0;
    for_each_in_group(sizes, group, [&](int64_t i, int64_t c) {
      standard[i] = (x.data<double>()[i] - mean) * scale;
      through_mean += gradient(i, c) / count;
      through_variance += gradient(i, c) * standard[i] / count;
    });
    for_each_in_group(sizes, group, [&](int64_t i, int64_t c) {
      OutputView<double>(dx).store(
          i, scale * (gradient(i, c) - through_mean - standard[i] * through_variance));
    });
  }
}

GroupNormForward GroupNormForward::example(Example& draw) {
  const bool is_layer = draw.number() % 3 == 0;
  const int64_t groups = is_layer ? 1 : draw.size(20);
  const int64_t channels = groups * draw.last_axis(is_layer ? 2 + draw.size(300) : draw.size(9));
  const Shape shape{draw.size(is_layer ? 20 : 3), is_layer ? 1 : 3 + draw.size(70), channels};
  return {1e-2F,
          draw.normal_tensor(shape, draw.pick({0.5, 20.0})),
          draw.input({channels}),
          draw.input({channels}),
          Example::blank(shape),
          Example::blank({shape[0], groups, 2})};
}

GroupNormBackward GroupNormBackward::example(Example& draw) {
  const GroupNormForward forward = GroupNormForward::example(draw);
  const Shape& shape = forward.x.shape();
  return {draw.input(shape),
          forward.weight,
          draw.uniform_tensor(forward.statistics.shape(), 0.5, 1.5),
          draw.input(shape),
          draw.output(shape),
          Example::blank(shape)};
}

}  // namespace fovea::kernels
