#include "autograd/ops.h"
#include "examples/labs/checks/verdict.h"

namespace fovea::labs {

void run_checks() {
  for (const auto& [window, stride, padding] :
       {std::array<int64_t, 3>{1, 1, 0}, {3, 1, 0}, {3, 1, 1}, {3, 2, 1}, {2, 3, 0}}) {
    check(fmt::format("window {}, stride {}, padding {}", window, stride, padding), [&] {
      Random random({1});
      const Variable x(random.normal_tensor({1, 6, 7, 2}), /*requires_grad=*/true);
      const Tensor w = random.normal_tensor({3, window, window, 2});
      const Variable y = conv2d(x, w, {}, {stride, padding});
      const Tensor dy = random.normal_tensor(y.shape());
      y.backward(dy);
      return difference(data_gradient(dy, w, x.shape(), stride, padding), x.grad());
    });
  }
}

}  // namespace fovea::labs
