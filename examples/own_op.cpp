// An op of your own, with its gradient: SiLU, x * sigmoid(x). Written from Fovea's ops it would get
// its gradient for free, but would save two tensors. This one saves only x.
#include <fmt/format.h>

#include "autograd/gradcheck.h"
#include "autograd/graph.h"
#include "autograd/ops.h"
#include "tensor/random.h"

using namespace fovea;

namespace {

Variable silu(const Variable& x) {
  // Detached variables are constants, so these ops only compute, on whichever device x is.
  const Tensor y = (x.detach() * sigmoid(x.detach())).value();
  return record({"silu"}, {x}, y, [saved = Saved(x)](const Tensor& dy, InputGradients& inputs) {
    const Variable input = saved.get();
    const Variable gate = sigmoid(input);
    inputs.add(0, (dy * gate * (1 + input * (1 - gate))).value());
  });
}

}  // namespace

int main() {
  const GradcheckResult result =
      gradcheck([](const std::vector<Variable>& in) { return silu(in[0]); },
                {Random({1}).normal_tensor({3, 5})});
  fmt::print("relative error {:.1e} {}\n", result.error, result.failure);
  return result ? 0 : 1;
}
