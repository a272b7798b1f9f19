#include "kernels/dropout/dropout.h"

#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/binary/binary.h"
#include "kernels/counter/counter.h"
#include "kernels/dispatch.h"
#include "tensor/error.h"

namespace fovea {

Variable dropout(const Variable& x, float probability, uint64_t seed, const Tensor& counter) {
  const bool is_valid = probability >= 0 && probability < 1;
  if (!is_valid) fail("dropout: the probability must be from 0 to under 1, not {}", probability);
  if (counter.size() != 1) fail("dropout: the counter must be a single I64");
  const Tensor mask = x.value().empty_like();
  kernels::run(kernels::DropoutMask{probability, seed, counter, mask});
  kernels::run(kernels::Increment{counter});

  constexpr auto kMultiply = kernels::BinaryKind::Multiply;
  return record({"dropout", {{"probability", numbers(probability)}}}, {x},
                kernels::binary(kMultiply, x.value(), mask),
                [mask = Saved(mask, "mask")](const Tensor& dy, InputGradients& inputs) {
                  kernels::run(kernels::Binary{kMultiply, dy, mask.get(), inputs.destination(0)});
                });
}

}  // namespace fovea
