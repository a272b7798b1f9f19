#include "autograd/ops/op.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/ops/binary/binary.h"
#include "kernels/ops/reduce/reduce.h"

namespace fovea {

using kernels::BinaryKind;
using kernels::ReduceKind;

namespace {

/// The input's shape, with a 1 on each axis that is reduced, or with those axes left out.
Shape reduced_shape(const Shape& input, const std::vector<int>& axes, bool keep_axes) {
  std::vector<bool> is_reduced(input.size(), axes.empty());
  for (const int axis : axes) is_reduced[resolve_axis(input, axis)] = true;
  Shape result;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (keep_axes || !is_reduced[axis]) result.push_back(is_reduced[axis] ? 1 : input[axis]);
  }
  return result;
}

Tensor reduced(ReduceKind kind, const Tensor& x, const Shape& kept, DType dtype, double scale = 1) {
  Tensor y = Tensor::empty(kept, x.device(), dtype);
  kernels::reduce_to(kind, x, {y}, scale);
  return y;
}

Variable run_max(const Variable& x, const Shape& kept, const Shape& result) {
  const Tensor y = reduced(ReduceKind::Max, x.value(), kept, x.value().dtype());
  auto backward = [kept, input = Saved(x), largest = Saved(y)](const Tensor& dy,
                                                               InputGradients& inputs) {
    const Tensor is_largest = kernels::binary(BinaryKind::Equal, input.get(), largest.get());
    const Tensor ties = reduced(ReduceKind::Sum, is_largest, kept, at_least_32_bits(dy.dtype()));
    const Tensor share = kernels::binary(BinaryKind::Divide, dy.reshape(kept), ties);
    kernels::run(kernels::Binary{BinaryKind::Multiply, is_largest, share, inputs.destination(0)});
  };
  return record("max", {x}, y.reshape(result), backward);
}

}  // namespace

std::string_view op::Reduce::name() const {
  constexpr std::string_view kNames[] = {"sum", "mean", "max"};
  return kNames[static_cast<size_t>(kind)];
}

Shape op::Reduce::shape(const Variables& in) const {
  return reduced_shape(in[0].shape(), axes, keep_axes);
}

Variable op::Reduce::run(const Variables& in) const {
  const Tensor& x = in[0].value();
  const Shape kept = reduced_shape(x.shape(), axes, /*keep_axes=*/true);
  if (kind == Kind::Max) return run_max(in[0], kept, shape(in));

  const int64_t terms = x.size() / element_count(kept);
  const double scale = kind == Kind::Mean ? 1 / static_cast<double>(terms) : 1;
  // 16 bits would be too few for a sum, or for the single value of a loss. Other means keep them.
  const bool keeps_type = kind == Kind::Mean && element_count(kept) > 1;
  const Tensor y = reduced(ReduceKind::Sum, x, kept,
                           keeps_type ? x.dtype() : at_least_32_bits(x.dtype()), scale);
  return record(name(), in, y.reshape(shape(in)), [=](const Tensor& dy, InputGradients& inputs) {
    kernels::broadcast(dy.reshape(kept), inputs.destination(0), scale);
  });
}

Variable sum(const Variable& x, const std::vector<int>& axes, bool keep_axes) {
  return call_op(op::Reduce{op::Reduce::Kind::Sum, axes, keep_axes}, {x});
}

Variable mean(const Variable& x, const std::vector<int>& axes, bool keep_axes) {
  return call_op(op::Reduce{op::Reduce::Kind::Mean, axes, keep_axes}, {x});
}

Variable max(const Variable& x, const std::vector<int>& axes, bool keep_axes) {
  return call_op(op::Reduce{op::Reduce::Kind::Max, axes, keep_axes}, {x});
}

Variable min(const Variable& x, const std::vector<int>& axes, bool keep_axes) {
  return -max(-x, axes, keep_axes);
}

}  // namespace fovea
