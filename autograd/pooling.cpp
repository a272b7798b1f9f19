#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/dispatch.h"

namespace fovea {
namespace {

OpDescription describe(std::string_view name, const kernels::PoolProblem& p) {
  return {name,
          {{"window", numbers(p.rows.taps, p.columns.taps)},
           {"stride", numbers(p.rows.stride, p.columns.stride)},
           {"padding", numbers(p.rows.padding, p.columns.padding)}}};
}

/// Window i covers the inputs from floor(i * n / count) up to ceil((i + 1) * n / count).
Variable average_into(const Variable& x, int axis, int64_t count) {
  const int64_t length = x.dim(axis);
  if (length == count) return x;
  std::vector<Variable> averages;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = i * length / count;
    const int64_t end = kernels::ceil_div((i + 1) * length, count);
    averages.push_back(mean(slice(x, axis, first, end - first), {axis}, /*keep_axes=*/true));
  }
  return concatenate(averages, axis);
}

}  // namespace

Variable max_pool(const Variable& x, const PoolGeometry& geometry) {
  const auto problem = kernels::PoolProblem::from("max_pool", x.shape(), geometry);
  const Tensor y = x.value().new_empty(problem.y().shape());
  const Tensor winners =
      needs_gradient(x) ? Tensor::empty(y.shape(), y.device(), DType::I32) : Tensor();
  kernels::run(kernels::MaxPoolForward{problem, x.value(), y, winners});
  auto backward = [problem, saved = Saved(winners, "winners")](const Tensor& dy,
                                                               InputGradients& inputs) {
    kernels::run(kernels::MaxPoolBackward{problem, dy, saved.get(), inputs.destination(0)});
  };
  return record(describe("max_pool", problem), {x}, y, backward);
}

Variable avg_pool(const Variable& x, const PoolGeometry& geometry) {
  const auto problem = kernels::PoolProblem::from("avg_pool", x.shape(), geometry);
  const Tensor y = x.value().new_empty(problem.y().shape());
  kernels::run(kernels::AvgPoolForward{problem, x.value(), y});
  return record(describe("avg_pool", problem), {x}, y,
                [=](const Tensor& dy, InputGradients& inputs) {
                  kernels::run(kernels::AvgPoolBackward{problem, dy, inputs.destination(0)});
                });
}

Variable adaptive_avg_pool(const Variable& x, Size2 size) {
  kernels::image_sizes("adaptive_avg_pool", x.shape());
  return identity(average_into(average_into(x, 1, size.height), 2, size.width));
}

Variable global_avg_pool(const Variable& x) {
  kernels::image_sizes("global_avg_pool", x.shape());
  return mean(x, {1, 2});
}

Variable global_max_pool(const Variable& x) {
  kernels::image_sizes("global_max_pool", x.shape());
  return max(x, {1, 2});
}

}  // namespace fovea
