#include "autograd/ops/op.h"
#include "kernels/dispatch.h"
#include "tensor/error.h"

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

Variable average_into(const Variable& x, int axis, int64_t count) {
  const int64_t length = x.dim(axis);
  if (length == count) return x;
  std::vector<Variable> averages;
  for (int64_t i = 0; i < count; ++i) {
    const auto [first, end] = op::AdaptiveAvgPool::window(i, count, length);
    averages.push_back(mean(slice(x, axis, first, end - first), {axis}, /*keep_axes=*/true));
  }
  return concatenate(averages, axis);
}

}  // namespace

Attributes op::Pool::attributes() {
  return {{"window", &geometry.window},
          {"stride", &geometry.stride},
          {"padding", &geometry.padding},
          {"ceil_mode", &geometry.ceil_mode},
          {"counts_padding", &geometry.counts_padding}};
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

Shape op::AdaptiveAvgPool::shape(const Variables& in) const {
  const kernels::Nhwc x = kernels::image_sizes(name(), in[0].shape());
  if (size.height < 1 || size.width < 1)
    fail("adaptive_avg_pool: it cannot give a size of {}x{}", size.height, size.width);
  return {x.batch, size.height, size.width, x.channels};
}

Variable op::AdaptiveAvgPool::run(const Variables& in) const {
  return average_into(average_into(in[0], 1, size.height), 2, size.width);
}

Variable adaptive_avg_pool(const Variable& x, Size2 size) {
  return call_op(op::AdaptiveAvgPool{size}, {x});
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
