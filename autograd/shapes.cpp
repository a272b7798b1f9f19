#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/pixel_shuffle/pixel_shuffle.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Shape concatenated_shape(const std::vector<Variable>& parts, int axis) {
  Shape total = parts.front().shape();
  total[axis] = 0;
  for (const Variable& part : parts) {
    Shape expected = parts.front().shape();
    if (part.shape().size() == expected.size()) expected[axis] = part.dim(axis);
    if (part.shape() != expected) {
      fail("concatenate: shapes {} and {} differ in more than axis {}",
           to_string(parts.front().shape()), to_string(part.shape()), axis);
    }
    total[axis] += part.dim(axis);
  }
  return total;
}

}  // namespace

Variable identity(const Variable& x) {
  return record({"identity"}, {x}, x.value(),
                [](const Tensor& dy, InputGradients& inputs) { inputs.add(0, dy); });
}

Variable cast(const Variable& x, DType dtype) {
  if (x.value().dtype() == dtype) return x;
  for (const DType type : {x.value().dtype(), dtype}) {
    if (at_least_32_bits(type) != DType::F32)
      fail("cast: it is for F32, BF16 and F16, not {}; Tensor::to() converts on the host",
           to_string(type));
  }
  return record({"cast"}, {x}, x.value().to(dtype),
                [](const Tensor& dy, InputGradients& inputs) { inputs.add(0, dy); });
}

Variable reshape(const Variable& x, const Shape& shape) {
  return record(
      {"reshape", {{"shape", {shape.begin(), shape.end()}}}}, {x}, x.value().reshape(shape),
      [](const Tensor& dy, InputGradients& inputs) { inputs.add(0, dy.reshape(inputs.shape(0))); });
}

Variable permute(const Variable& x, const std::vector<int>& order) {
  return record({"permute", {{"order", {order.begin(), order.end()}}}}, {x},
                kernels::permute(x.value(), order),
                [order](const Tensor& dy, InputGradients& inputs) {
                  kernels::permute(dy, kernels::inverse_order(order), inputs.destination(0));
                });
}

Variable slice(const Variable& x, int axis, int64_t start, int64_t length) {
  axis = resolve_axis(x.shape(), axis);
  if (start < 0 || length < 1 || start + length > x.dim(axis)) {
    fail("slice: axis {} of {} has no {} entries from {}", axis, to_string(x.shape()), length,
         start);
  }
  Shape shape = x.shape();
  shape[axis] = length;
  const Tensor y = x.value().new_empty(shape);
  kernels::copy_along(axis, length, x.value(), start, {y}, 0);

  auto backward = [=](const Tensor& dy, InputGradients& inputs) {
    const kernels::Output dx = inputs.destination(0);
    if (!dx.accumulate) kernels::fill(dx.tensor, 0);
    kernels::copy_along(axis, length, dy, 0, dx, start);
  };
  return record({"slice", {{"axis", numbers(axis)}, {"range", numbers(start, length)}}}, {x}, y,
                backward);
}

Variable concatenate(const std::vector<Variable>& parts, int axis) {
  if (parts.empty()) fail("concatenate: there is nothing to join");
  axis = resolve_axis(parts.front().shape(), axis);
  const Tensor& first = parts.front().value();
  DType dtype = first.dtype();
  for (const Variable& part : parts) dtype = kernels::common_type(dtype, part.value().dtype());
  const Tensor y = Tensor::empty(concatenated_shape(parts, axis), first.device(), dtype);
  std::vector<int64_t> edges{0};
  for (const Variable& part : parts) {
    kernels::copy_along(axis, part.dim(axis), part.value(), 0, {y}, edges.back());
    edges.push_back(edges.back() + part.dim(axis));
  }

  auto backward = [=](const Tensor& dy, InputGradients& inputs) {
    for (size_t i = 0; i + 1 < edges.size(); ++i) {
      if (!inputs.wanted(i)) continue;
      kernels::copy_along(axis, edges[i + 1] - edges[i], dy, edges[i], inputs.destination(i), 0);
    }
  };
  return record({"concatenate", {{"axis", numbers(axis)}}}, parts, y, backward);
}

Variable flatten(const Variable& x) {
  return reshape(x.shape().size() == 4 ? permute(x, {0, 3, 1, 2}) : x, {x.dim(0), -1});
}

Variable pixel_shuffle(const Variable& x, int64_t factor, const Variable& slope) {
  const kernels::Nhwc deep = kernels::image_sizes("pixel_shuffle", x.shape());
  if (factor < 1 || deep.channels % (factor * factor) != 0) {
    fail("pixel_shuffle: {} channels do not make squares of side {}", deep.channels, factor);
  }
  if (slope && (!fusion_enabled() || slope.value().size() != 1))
    return prelu(pixel_shuffle(x, factor), slope);
  kernels::PixelShuffle call{deep, factor, /*to_wide=*/true, x.value(), {}, slope.value()};
  call.to = {x.value().new_empty(call.wide().shape())};
  kernels::run(call);

  auto backward = [=, input = Saved(slope ? x : Variable()), saved_slope = Saved(slope)](
                      const Tensor& dy, InputGradients& inputs) {
    const kernels::Output dx =
        inputs.wanted(0) ? inputs.destination(0) : kernels::Output{dy.new_empty(deep.shape())};
    kernels::run(kernels::PixelShuffle{deep, factor, /*to_wide=*/false, dy, dx, saved_slope.get(),
                                       input.get(), inputs.destination(1)});
  };
  return record({"pixel_shuffle", {{"factor", numbers(factor)}}}, {x, slope}, call.to.tensor,
                backward);
}

}  // namespace fovea
