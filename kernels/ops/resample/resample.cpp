#include "kernels/ops/resample/resample.h"

#include <numeric>

#include "kernels/example.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

/// So that no product in an AxisMap overflows.
constexpr int64_t kLargestPosition = int64_t{1} << 29;

AxisMap draw_map(Example& draw) {
  const int64_t input = draw.integer(1, 9);
  if (draw.number() % 2 == 0)
    return AxisMap::resizing(input, draw.integer(1, 20), draw.in_turn<Interpolation>(3));
  const Edge edge = draw.in_turn<Edge>(3);
  const int64_t most = edge == Edge::Reflect ? input - 1 : 4;
  return AxisMap::padding(input, draw.integer(0, most), draw.integer(0, most), edge);
}

}  // namespace

AxisMap AxisMap::resizing(int64_t input, int64_t output, Interpolation interpolation) {
  if (output < 1 || std::max(input, output) > kLargestPosition ||
      std::lcm(input, output) > kLargestPosition)
    fail("interpolate: it cannot resize a side of {} to {}", input, output);
  const auto in = static_cast<int>(input);
  const auto out = static_cast<int>(output);
  const int common = std::gcd(in, out);
  if (interpolation == Interpolation::Nearest) return {in, out, in / common, 0, out / common};
  if (interpolation == Interpolation::Bilinear)  // (i + 1/2) * in / out - 1/2
    return {in, out, 2 * (in / common), (in - out) / common, 2 * (out / common), true};
  if (in == 1 || out == 1) return {in, out};
  if (std::lcm(input - 1, output - 1) > kLargestPosition)
    fail("interpolate: it cannot resize a side of {} to {}", input, output);
  const int common_gaps = std::gcd(in - 1, out - 1);
  return {in, out, (in - 1) / common_gaps, 0, (out - 1) / common_gaps, true};
}

AxisMap AxisMap::padding(int64_t input, int64_t before, int64_t after, Edge edge) {
  if (std::min(before, after) < 0 || std::max({input, before, after}) > kLargestPosition)
    fail("pad: it cannot add {} and {} to a side of {}", before, after, input);
  if (edge == Edge::Reflect && std::max(before, after) >= input)
    fail("pad: a side of {} is too short to reflect {} of it", input, std::max(before, after));
  return {.input = static_cast<int>(input),
          .output = static_cast<int>(before + input + after),
          .offset = static_cast<int>(-before),
          .edge = edge};
}

void Resample::reference() const {
  const Nhwc source = image_sizes(kName, from.shape());
  const Nhwc target = image_sizes(kName, to.tensor.shape());
  const Nhwc& y = is_gradient ? source : target;
  std::vector<double> sums(target.size(), is_gradient ? 0 : fill);
  for (int64_t out = 0; out < y.size(); ++out) {
    const Position at = y.position(out);
    bool is_first = true;
    rows.for_each_source<double>(static_cast<int>(at.row), [&](int row, double down) {
      columns.for_each_source<double>(static_cast<int>(at.column), [&](int column, double across) {
        const int64_t in = (is_gradient ? target : source).index(at.image, row, column, at.channel);
        if (!is_gradient && std::exchange(is_first, false)) sums[out] = 0;
        sums[is_gradient ? in : out] += down * across * from.data<double>()[is_gradient ? out : in];
      });
    });
  }
  for (int64_t i = 0; i < target.size(); ++i) OutputView<double>(to).store(i, sums[i]);
}

Resample Resample::example(Example& draw) {
  const AxisMap rows = draw_map(draw);
  const AxisMap columns = draw_map(draw);
  const int64_t batch = draw.integer(1, 2);
  const int64_t channels = draw.last_axis(draw.size(40));
  const Shape x{batch, rows.input, columns.input, channels};
  const Shape y{batch, rows.output, columns.output, channels};
  if (draw.number() % 12 >= 6) return {rows, columns, true, draw.input(y), draw.output(x)};
  return {rows, columns, false, draw.input(x), draw.output(y), 1.5F};
}

int64_t Resample::bytes_read() const {
  const auto used_along = [&](const AxisMap& map, int axis) {
    int64_t used = 0;
    for (int at = 0; at < from.dim(axis); ++at) {
      bool is_used = false;
      for_each_term<float>(map, !is_gradient, at, [&](int, float) { is_used = true; });
      used += is_used ? 1 : 0;
    }
    return used;
  };
  const int64_t pixels = std::max<int64_t>(1, from.dim(1) * from.dim(2));
  return bytes_moved(from) / pixels * used_along(rows, 1) * used_along(columns, 2);
}

}  // namespace fovea::kernels
