#include "autograd/ops/broadcasting.h"
#include "autograd/ops/op.h"
#include "kernels/ops/binary/binary.h"

namespace fovea {

using kernels::binary;
using enum kernels::BinaryKind;

namespace {

/// `value` matters only to the gradient of `user`.
Saved save_for(const Variable& user, const Tensor& value) {
  return Saved(needs_gradient(user) ? value : Tensor());
}

/// a + b if `sign` is 1, and a - b if it is -1.
Variable add_or_subtract(std::string_view name, const Variable& a, const Variable& b, double sign) {
  return record(name, {a, b}, binary(sign > 0 ? Add : Subtract, a.value(), b.value()),
                [sign](const Tensor& dy, InputGradients& inputs) {
                  add_summed(inputs, 0, dy);
                  add_summed(inputs, 1, dy, sign);
                });
}

Variable multiply(const Variable& a, const Variable& b) {
  auto backward = [left = save_for(b, a.value()), right = save_for(a, b.value())](
                      const Tensor& dy, InputGradients& inputs) {
    if (inputs.wanted(0)) kernels::sum_products_to(dy, right.get(), inputs.destination(0));
    if (inputs.wanted(1)) kernels::sum_products_to(dy, left.get(), inputs.destination(1));
  };
  return record("multiply", {a, b}, binary(Multiply, a.value(), b.value()), backward);
}

Variable divide(const Variable& a, const Variable& b) {
  const Tensor y = binary(Divide, a.value(), b.value());
  auto backward = [divisor = Saved(b), quotient = save_for(b, y)](const Tensor& dy,
                                                                  InputGradients& inputs) {
    const Tensor da = binary(Divide, dy, divisor.get());
    add_summed(inputs, 0, da);
    if (inputs.wanted(1)) add_summed(inputs, 1, binary(Multiply, da, quotient.get()), -1);
  };
  return record("divide", {a, b}, y, backward);
}

}  // namespace

std::string_view op::Arithmetic::name() const {
  constexpr std::string_view kNames[] = {"add", "subtract", "multiply", "divide"};
  return kNames[static_cast<size_t>(kind)];
}

Shape op::Arithmetic::shape(const Variables& in) const {
  return kernels::broadcast_shape(name(), in[0].shape(), in[1].shape());
}

Variable op::Arithmetic::run(const Variables& in) const {
  if (kind == Multiply) return multiply(in[0], in[1]);
  if (kind == Divide) return divide(in[0], in[1]);
  return add_or_subtract(name(), in[0], in[1], kind == Add ? 1 : -1);
}

Variable operator+(const Variable& a, const Variable& b) {
  return call_op(op::Arithmetic{Add}, {a, b});
}
Variable operator-(const Variable& a, const Variable& b) {
  return call_op(op::Arithmetic{Subtract}, {a, b});
}
Variable operator*(const Variable& a, const Variable& b) {
  return call_op(op::Arithmetic{Multiply}, {a, b});
}
Variable operator/(const Variable& a, const Variable& b) {
  return call_op(op::Arithmetic{Divide}, {a, b});
}

}  // namespace fovea
