// An op of your own, with its gradient: softsign, x / (1 + |x|). Written from Fovea's ops it would
// get its gradient for free, but would save three tensors. This one saves only x.
#include <fmt/format.h>

#include "autograd/gradcheck.h"
#include "autograd/graph.h"
#include "autograd/ops.h"
#include "tensor/random.h"

using namespace fovea;

namespace {

Variable softsign(const Variable& x) {
  // Detached variables are constants, so these ops only compute, on whichever device x is.
  const Tensor y = (x.detach() / (1 + abs(x.detach()))).value();
  return record("softsign", {x}, y, [saved = Saved(x)](const Tensor& dy, InputGradients& inputs) {
    const Variable input = saved.get();
    inputs.add(0, (dy / square(1 + abs(input))).value());
  });
}

}  // namespace

int main() {
  const GradcheckResult result =
      gradcheck([](const std::vector<Variable>& in) { return softsign(in[0]); },
                {Random({1}).normal_tensor({3, 5})});
  fmt::print("relative error {:.1e} {}\n", result.error, result.failure);
  return result ? 0 : 1;
}
