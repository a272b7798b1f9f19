#include "kernels/ops/dropout/dropout.h"

#include "autograd/ops/op.h"
#include "kernels/dispatch.h"
#include "kernels/ops/binary/binary.h"
#include "kernels/ops/counter/counter.h"
#include "tensor/error.h"

namespace fovea {

Shape op::Dropout::shape(const Variables& in) const {
  const bool is_valid = probability >= 0 && probability < 1;
  if (!is_valid) fail("dropout: the probability must be from 0 to under 1, not {}", probability);
  if (element_count(in[Counter].shape()) != 1) fail("dropout: the counter must be a single I64");
  return in[X].shape();
}

Variable op::Dropout::run(const Variables& in) const {
  const Tensor mask = in[X].value().empty_like();
  kernels::run(kernels::DropoutMask{probability, seed, in[Counter].value(), mask});
  kernels::run(kernels::Increment{in[Counter].value()});

  constexpr auto kMultiply = kernels::BinaryKind::Multiply;
  return record(name(), {in[X]}, kernels::binary(kMultiply, in[X].value(), mask),
                [mask = Saved(mask, "mask")](const Tensor& dy, InputGradients& inputs) {
                  kernels::run(kernels::Binary{kMultiply, dy, mask.get(), inputs.destination(X)});
                });
}

Variable dropout(const Variable& x, float probability, uint64_t seed, const Tensor& counter) {
  return call_op(op::Dropout{probability, seed}, {x, counter});
}

}  // namespace fovea
