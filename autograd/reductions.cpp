#include <algorithm>

#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/binary/binary.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/reduce/reduce.h"

namespace fovea {

using kernels::BinaryKind;
using kernels::ReduceKind;

namespace {

struct Reduction {
  Reduction(std::string_view name, const Shape& input, const std::vector<int>& axes, bool keep_axes)
      : op{name, {{"axes", {axes.begin(), axes.end()}}, {"keep_axes", {keep_axes ? 1.0 : 0.0}}}} {
    std::vector<bool> reduced(input.size(), axes.empty());
    for (const int axis : axes) reduced[resolve_axis(input, axis)] = true;
    for (size_t axis = 0; axis < input.size(); ++axis) {
      kept.push_back(reduced[axis] ? 1 : input[axis]);
      if (keep_axes || !reduced[axis]) result.push_back(kept.back());
    }
  }

  Tensor apply(ReduceKind kind, const Tensor& x, DType dtype, double scale = 1) const {
    Tensor y = Tensor::empty(kept, x.device(), dtype);
    kernels::reduce_to(kind, x, {y}, scale);
    return y;
  }

  OpDescription op;
  Shape kept;  ///< The input's shape with a 1 on each reduced axis.
  Shape result;
};

/// 16 bits would be too few for a sum, or for the single value of a loss. Other means keep them.
Variable scaled_sum(const Variable& x, const Reduction& reduction, double scale) {
  const DType dtype = x.value().dtype();
  const bool keeps_type = reduction.op.name == "mean" && element_count(reduction.kept) > 1;
  const Tensor y = reduction.apply(ReduceKind::Sum, x.value(),
                                   keeps_type ? dtype : at_least_32_bits(dtype), scale);
  return record(reduction.op, {x}, y.reshape(reduction.result),
                [kept = reduction.kept, scale](const Tensor& dy, InputGradients& inputs) {
                  kernels::broadcast(dy.reshape(kept), inputs.destination(0), scale);
                });
}

}  // namespace

Variable sum(const Variable& x, const std::vector<int>& axes, bool keep_axes) {
  return scaled_sum(x, {"sum", x.shape(), axes, keep_axes}, 1);
}

Variable mean(const Variable& x, const std::vector<int>& axes, bool keep_axes) {
  const Reduction reduction("mean", x.shape(), axes, keep_axes);
  const int64_t terms = x.value().size() / element_count(reduction.kept);
  return scaled_sum(x, reduction, 1 / static_cast<double>(terms));
}

Variable max(const Variable& x, const std::vector<int>& axes, bool keep_axes) {
  const Reduction reduction("max", x.shape(), axes, keep_axes);
  const Tensor y = reduction.apply(ReduceKind::Max, x.value(), x.value().dtype());
  auto backward = [reduction, input = Saved(x), largest = Saved(y)](const Tensor& dy,
                                                                    InputGradients& inputs) {
    const Tensor is_largest = kernels::binary(BinaryKind::Equal, input.get(), largest.get());
    const Tensor ties = reduction.apply(ReduceKind::Sum, is_largest, at_least_32_bits(dy.dtype()));
    const Tensor share = kernels::binary(BinaryKind::Divide, dy.reshape(reduction.kept), ties);
    kernels::run(kernels::Binary{BinaryKind::Multiply, is_largest, share, inputs.destination(0)});
  };
  return record(reduction.op, {x}, y.reshape(reduction.result), backward);
}

Variable min(const Variable& x, const std::vector<int>& axes, bool keep_axes) {
  return -max(-x, axes, keep_axes);
}

}  // namespace fovea
