#include "kernels/ops/group_norm/group_norm.h"

#include "autograd/ops/op.h"
#include "kernels/dispatch.h"
#include "kernels/ops/reduce/reduce.h"
#include "tensor/error.h"

namespace fovea {

Shape op::GroupNorm::shape(const Variables& in) const {
  const Shape& x = in[X].shape();
  if (x.size() < (is_layer_norm ? 1 : 2)) fail("{}: {} has too few axes", name(), to_string(x));
  if (groups < 1 || x.back() % groups != 0)
    fail("{}: {} channels do not split into {} groups", name(), x.back(), groups);
  for (const Input input : {Weight, Bias}) {
    if (in[input].shape() == Shape{x.back()}) continue;
    fail("{}: the input {} has {} channels, but a parameter is {}{}", name(), to_string(x),
         x.back(), to_string(in[input].shape()),
         channels_first_hint(x, element_count(in[input].shape())));
  }
  return x;
}

Variable op::GroupNorm::run(const Variables& in) const {
  const int64_t channels = in[X].dim(-1);
  const Tensor x = in[X].value().reshape(is_layer_norm ? Shape{-1, 1, channels}
                                                       : Shape{in[X].dim(0), -1, channels});
  const Tensor y = in[X].value().empty_like();
  const Tensor statistics = in[Weight].value().new_empty({x.dim(0), groups, 2});
  kernels::run(
      kernels::GroupNormForward{epsilon, x, in[Weight].value(), in[Bias].value(), y, statistics});

  auto backward = [input = Saved(x), weight = Saved(in[Weight]),
                   measured = Saved(statistics, "statistics")](const Tensor& dy,
                                                               InputGradients& inputs) {
    const Tensor normalised = dy.empty_like();
    const kernels::Output dx =
        inputs.wanted(X) ? inputs.destination(X) : kernels::Output{dy.empty_like()};
    kernels::run(
        kernels::GroupNormBackward{input.get(), weight.get(), measured.get(), dy, dx, normalised});
    if (inputs.wanted(Weight)) kernels::sum_products_to(dy, normalised, inputs.destination(Weight));
    if (inputs.wanted(Bias))
      kernels::reduce_to(kernels::ReduceKind::Sum, dy, inputs.destination(Bias));
  };
  return record(name(), in, y, backward);
}

Variable group_norm(const Variable& x, int64_t groups, const Variable& weight, const Variable& bias,
                    float epsilon) {
  return call_op(op::GroupNorm{.groups = groups, .epsilon = epsilon}, {x, weight, bias});
}

Variable layer_norm(const Variable& x, const Variable& weight, const Variable& bias,
                    float epsilon) {
  return call_op(op::GroupNorm{.is_layer_norm = true, .epsilon = epsilon}, {x, weight, bias});
}

}  // namespace fovea
