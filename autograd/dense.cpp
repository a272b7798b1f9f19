#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/dispatch.h"
#include "kernels/matmul/matmul.h"
#include "kernels/reduce/reduce.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using kernels::Matmul;
using kernels::Matrix;

/// F32 weights meet 16-bit activations as their rounded copy.
Tensor factor_for(const Tensor& activations, const Tensor& weights) {
  if (!is_16_bit(activations.dtype()) || weights.dtype() != DType::F32) return weights;
  return kernels::rounded_weights(weights, activations.dtype());
}

Variable product(std::string_view name, const Variable& a, const Variable& b, bool transpose_b,
                 const Variable& bias) {
  const Matrix left{a.value()};
  const Matrix right{b.value(), transpose_b};
  if (a.shape().size() != 2 || b.shape().size() != 2 || left.columns() != right.rows()) {
    fail("{}: shapes {} and {} do not match", name, to_string(a.shape()), to_string(b.shape()));
  }
  if (bias && bias.shape() != Shape{right.columns()}) {
    fail("{}: the bias is {}, but there are {} outputs", name, to_string(bias.shape()),
         right.columns());
  }
  const Tensor y = a.value().new_empty({left.rows(), right.columns()});
  kernels::run(Matmul{left, {factor_for(a.value(), b.value()), transpose_b}, bias.value(), {y}});

  auto backward = [a = Saved(a), b = Saved(b), transpose_b](const Tensor& dy,
                                                            InputGradients& inputs) {
    const Matrix upstream{dy};
    if (inputs.wanted(0)) {
      kernels::run(
          Matmul{upstream, {factor_for(dy, b.get()), !transpose_b}, {}, inputs.destination(0)});
    }
    if (inputs.wanted(1)) {
      const Matrix input{a.get()};
      kernels::run(transpose_b ? Matmul{upstream.transposed(), input, {}, inputs.destination(1)}
                               : Matmul{input.transposed(), upstream, {}, inputs.destination(1)});
    }
    if (inputs.wanted(2)) kernels::reduce_to(kernels::ReduceKind::Sum, dy, inputs.destination(2));
  };
  return record({name, {}, 2 * y.size() * left.columns()}, {a, b, bias}, y, backward);
}

}  // namespace

Variable matmul(const Variable& a, const Variable& b) {
  return product("matmul", a, b, /*transpose_b=*/false, {});
}

Variable dense(const Variable& x, const Variable& weight, const Variable& bias) {
  return product("dense", x, weight, /*transpose_b=*/true, bias);
}

}  // namespace fovea
