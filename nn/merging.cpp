// Neighbouring layers that run as one, for speed. Each gives what the layers would give one by one.
#include <algorithm>
#include <array>

#include "autograd/graph.h"
#include "nn/hooks.h"
#include "nn/layers.h"

namespace fovea {

Variable Conv2d::before_max_pool(Module& pool, const Variable& x) {
  const bool is_trained = needs_gradient(x) || needs_gradient(weight);
  if (!is_trained || !layers_may_merge() || activation_.slope < 0) return pool((*this)(x));
  const Variable pooled = pool(in_scope([&] { return conv2d(x, weight, bias, geometry_); }));
  return in_scope([&] { return activate(pooled, activation_); });
}

Variable BatchNorm::after(Conv2d& conv, const Variable& x, const Variable& residual,
                          const Variable& slope) {
  const bool can_fuse = layers_may_merge() && conv.weight.dim(0) == tensors.weight.dim(0);
  if (can_fuse && can_fold_into(conv, slope)) return fold_into(conv, x, residual, slope);

  BatchNormFusion fusion{residual, slope};
  const auto problem = kernels::ConvProblem::from(x.shape(), conv.weight.shape(), conv.geometry_);
  if (can_fuse && measures() && problem.y().size() > problem.out_channels) {
    fusion.measured = statistics_for(tensors, options_.momentum);
  }
  const Variable y = conv.in_scope([&] {
    return conv2d(x, conv.weight, conv.bias, conv.geometry_, conv.activation_, {}, fusion.measured);
  });
  return in_scope([&] { return normalise(y, fusion); });
}

bool BatchNorm::can_fold_into(const Conv2d& conv, const Variable& slope) const {
  return !measures() && conv.activation_.is_identity() &&
         (!slope || (slope.value().size() == 1 && options_.activation.is_identity())) &&
         std::ranges::none_of(
             std::array{conv.weight, conv.bias, tensors.weight, tensors.bias, slope},
             needs_gradient);
}

Variable BatchNorm::fold_into(Conv2d& conv, const Variable& x, const Variable& residual,
                              const Variable& slope) {
  return conv.in_scope([&] {
    folded_.refresh(conv.weight, conv.bias, tensors, options_.epsilon, slope);
    return conv2d(x, folded_.weight, folded_.bias, conv.geometry_,
                  slope ? folded_.prelu : options_.activation, residual);
  });
}

}  // namespace fovea
