#include "autograd/ops/op.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/reduce/reduce.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using kernels::Matrix;

/// F32 weights meet 16-bit activations as their rounded copy.
Tensor factor_for(const Tensor& activations, const Tensor& weights) {
  if (!is_16_bit(activations.dtype()) || weights.dtype() != DType::F32 || weights.rank() > 2)
    return weights;
  return kernels::rounded_weights(weights, activations.dtype());
}

/// The axes before a matrix's two.
Shape batch_axes(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

/// If b is a single matrix, all the rows of `a` make one too.
Tensor as_left_factor(const Tensor& a, const Shape& b) {
  return b.size() == 2 ? a.reshape({-1, a.dim(-1)}) : a;
}

/// With a copy of its matrices for each entry of the result's batch.
Variable stretched(const Variable& factor, const Shape& result) {
  Shape shape = batch_axes(result);
  shape.insert(shape.end(), {factor.dim(-2), factor.dim(-1)});
  if (shape == factor.shape()) return factor;
  const Tensor copies = factor.value().new_empty(shape);
  kernels::broadcast(factor.value(), {copies});
  return record("broadcast", {factor}, copies, [](const Tensor& dy, InputGradients& inputs) {
    kernels::reduce_to(kernels::ReduceKind::Sum, dy, inputs.destination(0));
  });
}

}  // namespace

Shape op::Matmul::shape(const Variables& in) const {
  const Shape& a = in[Left].shape();
  const Shape& b = in[Right].shape();
  if (a.size() < 2 || b.size() < 2 || a.back() != in[Right].dim(transposes_right ? -1 : -2) ||
      (transposes_right && b.size() > 2))
    fail("{}: shapes {} and {} do not match", name(), to_string(a), to_string(b));
  const int64_t outputs = in[Right].dim(transposes_right ? -2 : -1);
  if (in[Bias] && in[Bias].shape() != Shape{outputs})
    fail("{}: the bias is {}, but there are {} outputs", name(), to_string(in[Bias].shape()),
         outputs);
  Shape result = kernels::broadcast_shape(name(), batch_axes(a), batch_axes(b));
  result.insert(result.end(), {in[Left].dim(-2), outputs});
  return result;
}

Variable op::Matmul::run(const Variables& in) const {
  const Shape result = shape(in);
  Variables operands = in;
  if (in[Right].shape().size() > 2) {
    for (const Input side : {Left, Right}) operands[side] = stretched(in[side], result);
  }
  const Tensor& b = operands[Right].value();
  const Tensor a = as_left_factor(operands[Left].value(), b.shape());
  const Tensor y = a.new_empty(result);
  kernels::run(kernels::Matmul{{a}, {factor_for(a, b), transposes_right}, in[Bias].value(), {y}});

  auto backward = [a = Saved(a), b = Saved(b), right = b.shape(), is_transposed = transposes_right](
                      const Tensor& dy, InputGradients& inputs) {
    const Matrix upstream{as_left_factor(dy, right)};
    if (inputs.wanted(Left)) {
      kernels::run(kernels::Matmul{
          upstream, {factor_for(dy, b.get()), !is_transposed}, {}, inputs.destination(Left)});
    }
    if (inputs.wanted(Right)) {
      const Matrix input{a.get()};
      const kernels::Output db = inputs.destination(Right);
      kernels::run(is_transposed ? kernels::Matmul{upstream.transposed(), input, {}, db}
                                 : kernels::Matmul{input.transposed(), upstream, {}, db});
    }
    if (inputs.wanted(Bias))
      kernels::reduce_to(kernels::ReduceKind::Sum, dy, inputs.destination(Bias));
  };
  return record(name(), operands, y, backward);
}

Variable matmul(const Variable& a, const Variable& b) { return call_op(op::Matmul{}, {a, b}); }

Variable dense(const Variable& x, const Variable& weight, const Variable& bias) {
  return call_op(op::Matmul{.transposes_right = true}, {x, weight, bias});
}

}  // namespace fovea
