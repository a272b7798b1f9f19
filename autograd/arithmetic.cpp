#include <limits>

#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/binary/binary.h"
#include "kernels/dispatch.h"
#include "kernels/reduce/reduce.h"
#include "kernels/unary/unary.h"
#include "tensor/error.h"

namespace fovea {

using kernels::binary;
using enum kernels::BinaryKind;

namespace {

Tensor compute(std::string_view op, kernels::BinaryKind kind, const Variable& a,
               const Variable& b) {
  Tensor y = kernels::binary_result(op, kind, a.value(), b.value());
  kernels::run(kernels::Binary{kind, a.value(), b.value(), {y}});
  return y;
}

/// An input that was stretched by broadcasting gets the sum over its copies.
void add_summed(InputGradients& inputs, size_t input, const Tensor& gradient, double scale = 1) {
  if (!inputs.wanted(input)) return;
  if (scale == 1 && inputs.shape(input) == gradient.shape()) return inputs.add(input, gradient);
  kernels::reduce_to(kernels::ReduceKind::Sum, gradient, inputs.destination(input), scale);
}

/// `value` matters only to the gradient of `user`.
Saved save_for(const Variable& user, const Tensor& value) {
  return Saved(needs_gradient(user) ? value : Tensor());
}

}  // namespace

Variable operator+(const Variable& a, const Variable& b) {
  return record({"add"}, {a, b}, compute("add", Add, a, b),
                [](const Tensor& dy, InputGradients& inputs) {
                  add_summed(inputs, 0, dy);
                  add_summed(inputs, 1, dy);
                });
}

Variable operator-(const Variable& a, const Variable& b) {
  return record({"subtract"}, {a, b}, compute("subtract", Subtract, a, b),
                [](const Tensor& dy, InputGradients& inputs) {
                  add_summed(inputs, 0, dy);
                  add_summed(inputs, 1, dy, -1);
                });
}

Variable operator*(const Variable& a, const Variable& b) {
  auto backward = [left = save_for(b, a.value()), right = save_for(a, b.value())](
                      const Tensor& dy, InputGradients& inputs) {
    if (inputs.wanted(0)) add_summed(inputs, 0, binary(Multiply, dy, right.get()));
    if (inputs.wanted(1)) add_summed(inputs, 1, binary(Multiply, dy, left.get()));
  };
  return record({"multiply"}, {a, b}, compute("multiply", Multiply, a, b), backward);
}

Variable operator/(const Variable& a, const Variable& b) {
  const Tensor y = compute("divide", Divide, a, b);
  auto backward = [divisor = Saved(b), quotient = save_for(b, y)](const Tensor& dy,
                                                                  InputGradients& inputs) {
    const Tensor da = binary(Divide, dy, divisor.get());
    add_summed(inputs, 0, da);
    if (inputs.wanted(1)) add_summed(inputs, 1, binary(Multiply, da, quotient.get()), -1);
  };
  return record({"divide"}, {a, b}, y, backward);
}

Variable prelu(const Variable& x, const Variable& slope) {
  if (slope.shape() != Shape{1} && slope.shape() != Shape{x.dim(-1)}) {
    fail("prelu: the slope is {}, but the input {} needs [1] or [{}]", to_string(slope.shape()),
         to_string(x.shape()), x.dim(-1));
  }
  auto backward = [input = Saved(x), slopes = Saved(slope)](const Tensor& dy,
                                                            InputGradients& inputs) {
    if (inputs.wanted(0)) {
      const Tensor derivative = binary(PreluSlope, input.get(), slopes.get());
      kernels::run(kernels::Binary{Multiply, dy, derivative, inputs.destination(0)});
    }
    if (inputs.wanted(1)) {
      constexpr float kLowest = -std::numeric_limits<float>::infinity();
      const Tensor negative_part =
          kernels::unary({kernels::UnaryKind::Clamp, kLowest, 0}, input.get());
      add_summed(inputs, 1, binary(Multiply, dy, negative_part));
    }
  };
  return record({"prelu"}, {x, slope}, compute("prelu", Prelu, x, slope), backward);
}

}  // namespace fovea
