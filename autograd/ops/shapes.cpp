#include "autograd/ops/op.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/ops/pixel_shuffle/pixel_shuffle.h"
#include "tensor/error.h"

namespace fovea {
namespace {

void pass_on(const Tensor& dy, InputGradients& inputs) { inputs.add(0, dy); }

/// An edge of a slice, counted from the start of an axis of that size.
int64_t from_start(int64_t edge, int64_t size) {
  if (edge == op::Slice::kToTheEnd) return size;
  return edge < 0 ? edge + size : edge;
}

}  // namespace

Variable op::Identity::run(const Variables& in) {
  return record(name(), in, in[0].value(), pass_on);
}
Variable identity(const Variable& x) { return call_op(op::Identity{}, {x}); }
Variable Variable::detach() const { return *this ? call_op(op::Detach{}, {*this}) : Variable(); }

Variable op::Cast::run(const Variables& in) const {
  const Tensor& x = in[0].value();
  if (x.dtype() == dtype) return in[0];
  if (!is_floating(x.dtype()) && is_floating(dtype)) return x.to(dtype);
  for (const DType type : {x.dtype(), dtype}) {
    if (at_least_32_bits(type) != DType::F32)
      fail("cast: it is for F32, BF16 and F16, not {}; Tensor::to() converts on the host",
           to_string(type));
  }
  return record(name(), in, x.to(dtype), pass_on);
}

Variable cast(const Variable& x, DType dtype) { return call_op(op::Cast{dtype}, {x}); }

Shape op::Reshape::shape(const Variables& in) const {
  Shape wanted = sizes;
  for (size_t axis = 0; axis < std::min(wanted.size(), in[0].shape().size()); ++axis) {
    if (wanted[axis] == 0) wanted[axis] = in[0].shape()[axis];
  }
  return reshaped(in[0].shape(), wanted);
}

Variable op::Reshape::run(const Variables& in) const {
  return record(
      name(), in, in[0].value().reshape(shape(in)),
      [](const Tensor& dy, InputGradients& inputs) { inputs.add(0, dy.reshape(inputs.shape(0))); });
}

Variable reshape(const Variable& x, const Shape& shape) { return call_op(op::Reshape{shape}, {x}); }

Variable flatten(const Variable& x) {
  return reshape(x.shape().size() == 4 ? permute(x, {0, 3, 1, 2}) : x, {x.dim(0), -1});
}

Shape op::Permute::shape(const Variables& in) const {
  return kernels::permuted_shape(in[0].shape(), order);
}

Variable op::Permute::run(const Variables& in) const {
  return record(name(), in, kernels::permute(in[0].value(), order),
                [back = kernels::inverse_order(order)](const Tensor& dy, InputGradients& inputs) {
                  kernels::permute(dy, back, inputs.destination(0));
                });
}

Variable permute(const Variable& x, const std::vector<int>& order) {
  return call_op(op::Permute{order}, {x});
}

Shape op::Slice::shape(const Variables& in) const {
  Shape result = in[0].shape();
  int64_t& size = result[resolve_axis(result, axis)];
  const int64_t first = from_start(start, size);
  const int64_t after_last = from_start(end, size);
  if (first < 0 || after_last <= first || after_last > size)
    fail("slice: axis {} of {} has no entries from {} to {}", axis, to_string(result), start, end);
  size = after_last - first;
  return result;
}

Variable op::Slice::run(const Variables& in) const {
  const Tensor& x = in[0].value();
  const Tensor y = x.new_empty(shape(in));
  const int along = resolve_axis(x.shape(), axis);
  const int64_t first = from_start(start, x.dim(along));
  kernels::copy_along(along, y.dim(along), x, first, {y}, 0);
  return record(name(), in, y, [=](const Tensor& dy, InputGradients& inputs) {
    const kernels::Output dx = inputs.destination(0);
    if (!dx.accumulate) kernels::fill(dx.tensor, 0);
    kernels::copy_along(along, dy.dim(along), dy, 0, dx, first);
  });
}

Variable slice(const Variable& x, int axis, int64_t start, int64_t length) {
  axis = resolve_axis(x.shape(), axis);
  if (start < 0 || length < 1 || length > x.dim(axis) - start) {
    fail("slice: axis {} of {} has no {} entries from {}", axis, to_string(x.shape()), length,
         start);
  }
  return call_op(op::Slice{axis, start, start + length}, {x});
}

Shape op::Concatenate::shape(const Variables& in) const {
  Shape total = in[0].shape();
  const int along = resolve_axis(total, axis);
  total[along] = 0;
  for (const Variable& part : in) {
    Shape expected = in[0].shape();
    if (part.shape().size() == expected.size()) expected[along] = part.dim(along);
    if (part.shape() != expected) {
      fail("concatenate: shapes {} and {} differ in more than axis {}", to_string(in[0].shape()),
           to_string(part.shape()), along);
    }
    total[along] += part.dim(along);
  }
  return total;
}

Variable op::Concatenate::run(const Variables& in) const {
  const int along = resolve_axis(in[0].shape(), axis);
  DType dtype = in[0].value().dtype();
  for (const Variable& part : in) dtype = kernels::common_type(dtype, part.value().dtype());
  const Tensor y = Tensor::empty(shape(in), in[0].value().device(), dtype);
  std::vector<int64_t> edges{0};
  for (const Variable& part : in) {
    kernels::copy_along(along, part.dim(along), part.value(), 0, {y}, edges.back());
    edges.push_back(edges.back() + part.dim(along));
  }
  return record(name(), in, y, [=](const Tensor& dy, InputGradients& inputs) {
    for (size_t i = 0; i + 1 < edges.size(); ++i) {
      if (!inputs.wanted(i)) continue;
      kernels::copy_along(along, edges[i + 1] - edges[i], dy, edges[i], inputs.destination(i), 0);
    }
  });
}

Variable concatenate(const std::vector<Variable>& parts, int axis) {
  if (parts.empty()) fail("concatenate: there is nothing to join");
  return call_op(op::Concatenate{axis}, parts);
}

Shape op::PixelShuffle::shape(const Variables& in) const {
  const kernels::Nhwc deep = kernels::image_sizes(name(), in[X].shape());
  if (factor < 1 || deep.channels % factor != 0 || deep.channels / factor % factor != 0)
    fail("pixel_shuffle: {} channels do not make squares of side {}", deep.channels, factor);
  Shape wide{deep.batch, deep.height * factor, deep.width * factor,
             deep.channels / factor / factor};
  check_slope(activation, in[Slope], wide);
  return wide;
}

Variable op::PixelShuffle::run(const Variables& in) const {
  const Variable& x = in[X];
  const Variable& slope = in[Slope];
  // The kernels' epilogue is PReLU with one slope.
  if (!activation.is_identity() && (!fusion_enabled() || slope.value().size() != 1))
    return activate(pixel_shuffle(x, factor), activation, slope);
  const kernels::Nhwc deep = kernels::image_sizes(name(), x.shape());
  const Tensor y = x.value().new_empty(shape(in));
  kernels::run(
      kernels::PixelShuffle{deep, factor, /*to_wide=*/true, x.value(), {y}, slope.value()});

  auto backward = [deep, side = factor, input = Saved(slope ? x : Variable()),
                   saved_slope = Saved(slope)](const Tensor& dy, InputGradients& inputs) {
    const kernels::Output dx =
        inputs.wanted(X) ? inputs.destination(X) : kernels::Output{dy.new_empty(deep.shape())};
    kernels::run(kernels::PixelShuffle{deep, side, /*to_wide=*/false, dy, dx, saved_slope.get(),
                                       input.get(), inputs.destination(Slope)});
  };
  return record(name(), in, y, backward);
}

Variable pixel_shuffle(const Variable& x, int64_t factor) {
  return call_op(op::PixelShuffle{factor}, {x});
}

Shape op::PixelUnshuffle::shape(const Variables& in) const {
  const kernels::Nhwc wide = kernels::image_sizes(name(), in[0].shape());
  if (factor < 1 || wide.height % factor != 0 || wide.width % factor != 0)
    fail("pixel_unshuffle: {}x{} pixels do not make squares of side {}", wide.height, wide.width,
         factor);
  return {wide.batch, wide.height / factor, wide.width / factor, wide.channels * factor * factor};
}

Variable op::PixelUnshuffle::run(const Variables& in) const {
  const Tensor y = in[0].value().new_empty(shape(in));
  const kernels::Nhwc deep = kernels::image_sizes(name(), y.shape());
  kernels::run(kernels::PixelShuffle{deep, factor, /*to_wide=*/false, in[0].value(), {y}});
  return record(name(), in, y, [deep, side = factor](const Tensor& dy, InputGradients& inputs) {
    kernels::run(kernels::PixelShuffle{deep, side, /*to_wide=*/true, dy, inputs.destination(0)});
  });
}

Variable pixel_unshuffle(const Variable& x, int64_t factor) {
  return call_op(op::PixelUnshuffle{factor}, {x});
}

}  // namespace fovea
