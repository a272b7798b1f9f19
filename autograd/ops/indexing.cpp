// Ops that choose among values: comparisons, where, argmax and gather.
#include "kernels/ops/indexing/indexing.h"

#include "autograd/ops/broadcasting.h"
#include "autograd/ops/op.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Positions become floats, by way of the host. `other` may be empty.
Tensor comparable(const Tensor& x, const Tensor& other) {
  if (is_floating(x.dtype())) return x;
  return x.to(other.dtype() == DType::F64 ? DType::F64 : DType::F32);
}

/// As [outer, the axis, inner].
Tensor around_axis(const Tensor& x, int64_t outer, int64_t length) {
  return x.reshape({outer, length, -1});
}

int64_t size_before(const Shape& shape, int axis) {
  return element_count({shape.begin(), shape.begin() + resolve_axis(shape, axis)});
}

/// Positions on a GPU are not read back; see PositionView.
void check_positions(std::string_view name, const Tensor& positions, int64_t length) {
  if (positions.dtype() != DType::I32)
    fail("{}: the positions must be I32, not {}", name, to_string(positions.dtype()));
  if (positions.device() != Device::Cpu) return;
  for (const int32_t position : positions.values<int32_t>()) {
    if (position < -length || position >= length)
      fail("{}: an axis of {} has no position {}", name, length, position);
  }
}

}  // namespace

std::string_view op::Compare::name() const {
  constexpr std::string_view kNames[] = {"equal",         "not_equal", "less",
                                         "less_or_equal", "greater",   "greater_or_equal"};
  return kNames[static_cast<size_t>(relation)];
}

Shape op::Compare::shape(const Variables& in) const {
  return kernels::broadcast_shape(name(), in[0].shape(), in[1].shape());
}

Variable op::Compare::run(const Variables& in) const {
  using Kind = kernels::BinaryKind;
  constexpr Kind kKinds[] = {Kind::Equal,       Kind::NotEqual, Kind::Less,
                             Kind::LessOrEqual, Kind::Less,     Kind::LessOrEqual};
  Tensor a = comparable(in[0].value(), in[1].value());
  Tensor b = in[1] ? comparable(in[1].value(), a) : a.new_empty({});
  if (!in[1]) kernels::fill(b, number);
  if (relation >= Relation::Greater) std::swap(a, b);
  return kernels::binary(kKinds[static_cast<size_t>(relation)], a, b);
}

Variable compare(const Variable& a, Relation relation, const Variable& b) {
  if (!b) fail("compare: its input 1 is missing");
  return call_op(op::Compare{relation}, {a.detach(), b.detach()});
}

Variable compare(const Variable& a, Relation relation, float b) {
  return call_op(op::Compare{relation, b}, {a.detach()});
}

Shape op::Where::shape(const Variables& in) {
  return kernels::broadcast_shape(
      name(), in[Condition].shape(),
      kernels::broadcast_shape(name(), in[IfTrue].shape(), in[IfFalse].shape()));
}

Variable op::Where::run(const Variables& in) {
  using Kind = kernels::BinaryKind;
  const Tensor& a = in[IfTrue].value();
  const Tensor& b = in[IfFalse].value();
  const Tensor condition = comparable(in[Condition].value(), a);
  const Tensor y = Tensor::empty(shape(in), a.device(), kernels::common_type(a.dtype(), b.dtype()));
  kernels::run(kernels::Binary{Kind::KeepIf, a, condition, {y}});
  kernels::run(kernels::Binary{Kind::KeepUnless, b, condition, {y, /*accumulate=*/true}});
  return record(name(), {{}, in[IfTrue], in[IfFalse]}, y,
                [saved = Saved(condition)](const Tensor& dy, InputGradients& inputs) {
                  for (const Input side : {IfTrue, IfFalse}) {
                    const Kind kind = side == IfTrue ? Kind::KeepIf : Kind::KeepUnless;
                    if (inputs.wanted(side))
                      add_summed(inputs, side, kernels::binary(kind, dy, saved.get()));
                  }
                });
}

Variable where(const Variable& condition, const Variable& a, const Variable& b) {
  return call_op(op::Where{}, {condition.detach(), a, b});
}

Shape op::ArgMax::shape(const Variables& in) const {
  Shape result = in[0].shape();
  const auto along = result.begin() + resolve_axis(result, axis);
  *along = 1;
  if (!keep_axis) result.erase(along);
  return result;
}

Variable op::ArgMax::run(const Variables& in) const {
  const Tensor& x = in[0].value();
  const Tensor positions = Tensor::empty(shape(in), x.device(), DType::I32);
  kernels::run(
      kernels::ArgMax{around_axis(x, size_before(x.shape(), axis), x.dim(axis)), positions});
  return positions;
}

Variable argmax(const Variable& x, int axis, bool keep_axis) {
  return call_op(op::ArgMax{axis, keep_axis}, {x.detach()});
}

Shape op::Gather::shape(const Variables& in) const {
  Shape result = in[X].shape();
  const Shape& positions = in[Positions].shape();
  const int along = resolve_axis(result, axis);
  if (takes_slices) {
    result.insert(result.erase(result.begin() + along), positions.begin(), positions.end());
    return result;
  }
  if (positions.size() == result.size()) result[along] = positions[along];
  if (result != positions) {
    fail("gather: the input {} and the positions {} differ in more than axis {}",
         to_string(in[X].shape()), to_string(positions), along);
  }
  return result;
}

Variable op::Gather::run(const Variables& in) const {
  const Tensor& x = in[X].value();
  const int64_t outer = size_before(x.shape(), axis);
  const int64_t length = x.dim(axis);
  check_positions(name(), in[Positions].value(), length);
  const int64_t count = takes_slices ? in[Positions].value().size() : in[Positions].dim(axis);
  const Tensor positions = takes_slices ? in[Positions].value().reshape({-1})
                                        : around_axis(in[Positions].value(), outer, count);
  const Tensor y = x.new_empty(shape(in));
  kernels::run(kernels::Gather{/*is_gradient=*/false,
                               around_axis(x, outer, length),
                               positions,
                               {around_axis(y, outer, count)}});
  return record(name(), {in[X]}, y,
                [=, saved = Saved(positions)](const Tensor& dy, InputGradients& inputs) {
                  const auto [dx, accumulate] = inputs.destination(X);
                  kernels::run(kernels::Gather{/*is_gradient=*/true,
                                               around_axis(dy, outer, count),
                                               saved.get(),
                                               {around_axis(dx, outer, length), accumulate}});
                });
}

Variable gather(const Variable& x, int axis, const Variable& positions) {
  return call_op(op::Gather{.axis = axis}, {x, positions});
}

Variable index_select(const Variable& x, int axis, const Variable& positions) {
  return call_op(op::Gather{.takes_slices = true, .axis = axis}, {x, positions});
}

}  // namespace fovea
