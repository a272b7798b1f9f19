#include "autograd/ops/op.h"
#include "kernels/dispatch.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/reduce/reduce.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using kernels::Matrix;

/// F32 weights meet 16-bit activations as their rounded copy.
Tensor factor_for(const Tensor& activations, const Tensor& weights) {
  if (!is_16_bit(activations.dtype()) || weights.dtype() != DType::F32) return weights;
  return kernels::rounded_weights(weights, activations.dtype());
}

}  // namespace

Shape op::Matmul::shape(const Variables& in) const {
  const Shape& a = in[Left].shape();
  const Shape& b = in[Right].shape();
  if (a.size() != 2 || b.size() != 2 || a[1] != b[transposes_right ? 1 : 0])
    fail("{}: shapes {} and {} do not match", name(), to_string(a), to_string(b));
  const int64_t outputs = b[transposes_right ? 0 : 1];
  if (in[Bias] && in[Bias].shape() != Shape{outputs})
    fail("{}: the bias is {}, but there are {} outputs", name(), to_string(in[Bias].shape()),
         outputs);
  return {a[0], outputs};
}

Variable op::Matmul::run(const Variables& in) const {
  const Tensor& a = in[Left].value();
  const Tensor& b = in[Right].value();
  const Tensor y = a.new_empty(shape(in));
  kernels::run(kernels::Matmul{{a}, {factor_for(a, b), transposes_right}, in[Bias].value(), {y}});

  auto backward = [a = Saved(a), b = Saved(b), is_transposed = transposes_right](
                      const Tensor& dy, InputGradients& inputs) {
    const Matrix upstream{dy};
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
  return record(name(), in, y, backward);
}

Variable matmul(const Variable& a, const Variable& b) { return call_op(op::Matmul{}, {a, b}); }

Variable dense(const Variable& x, const Variable& weight, const Variable& bias) {
  return call_op(op::Matmul{.transposes_right = true}, {x, weight, bias});
}

}  // namespace fovea
