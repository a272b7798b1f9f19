#include "nn/training/clipping.h"

#include "autograd/ops.h"
#include "kernels/dispatch.h"
#include "kernels/ops/binary/binary.h"

namespace fovea {

void clip_gradients(const Variables& parameters, float max_norm, const Tensor& loss_scale) {
  Variable squares;
  for (const Variable& parameter : parameters) {
    if (!parameter.grad()) continue;
    const Variable term = sum(square(parameter.grad()));
    squares = squares ? squares + term : term;
  }
  if (!squares) return;
  const Variable norm = loss_scale ? sqrt(squares) / loss_scale : sqrt(squares);
  const Tensor factor = clamp(max_norm / (norm + 1e-6F), 0, 1).value();  // As PyTorch computes it.
  for (const Variable& parameter : parameters) {
    if (const Tensor gradient = parameter.grad())
      kernels::run(kernels::Binary{kernels::BinaryKind::Multiply, gradient, factor, {gradient}});
  }
}

}  // namespace fovea
