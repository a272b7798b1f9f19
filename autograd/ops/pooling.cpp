#include "autograd/ops/op.h"
#include "kernels/dispatch.h"

namespace fovea {
namespace {

Variable run_max_pool(const kernels::PoolProblem& problem, const Variable& x) {
  const Tensor y = x.value().new_empty(problem.y().shape());
  const Tensor winners =
      needs_gradient(x) ? Tensor::empty(y.shape(), y.device(), DType::I32) : Tensor();
  kernels::run(kernels::MaxPoolForward{problem, x.value(), y, winners});
  auto backward = [problem, saved = Saved(winners, "winners")](const Tensor& dy,
                                                               InputGradients& inputs) {
    kernels::run(kernels::MaxPoolBackward{problem, dy, saved.get(), inputs.destination(0)});
  };
  return record("max_pool", {x}, y, backward);
}

Variable run_avg_pool(const kernels::PoolProblem& problem, const Variable& x) {
  const Tensor y = x.value().new_empty(problem.y().shape());
  kernels::run(kernels::AvgPoolForward{problem, x.value(), y});
  return record("avg_pool", {x}, y, [=](const Tensor& dy, InputGradients& inputs) {
    kernels::run(kernels::AvgPoolBackward{problem, dy, inputs.destination(0)});
  });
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

Attributes op::Pool::attributes() {
  return {
      {"window", &geometry.window}, {"stride", &geometry.stride}, {"padding", &geometry.padding}};
}

Shape op::Pool::shape(const Variables& in) const {
  return kernels::PoolProblem::from(name(), in[0].shape(), geometry).y().shape();
}

Variable op::Pool::run(const Variables& in) const {
  const auto problem = kernels::PoolProblem::from(name(), in[0].shape(), geometry);
  return (kind == Kind::Max ? run_max_pool : run_avg_pool)(problem, in[0]);
}

Variable max_pool(const Variable& x, const PoolGeometry& geometry) {
  return call_op(op::Pool{op::Pool::Kind::Max, geometry}, {x});
}

Variable avg_pool(const Variable& x, const PoolGeometry& geometry) {
  return call_op(op::Pool{op::Pool::Kind::Average, geometry}, {x});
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
