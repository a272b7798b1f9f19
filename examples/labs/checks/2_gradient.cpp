#include "autograd/gradcheck.h"
#include "autograd/graph.h"
#include "examples/labs/checks/verdict.h"

namespace fovea::labs {

void run_checks() {
  Random random({1});
  const Tensor a = random.normal_tensor({2, 3});
  const Tensor b = random.normal_tensor({2, 3});
  using Inputs = std::vector<Variable>;
  check("gives 5 for 3 and 4", [] {
    return difference(hypotenuse(Tensor::full({1}, 3), Tensor::full({1}, 4)).value(),
                      Tensor::full({1}, 5));
  });
  check("is one op", [&] {
    const Variable leaf(a, /*requires_grad=*/true);
    const Variable y = hypotenuse(leaf, b);
    return y.node() && y.node()->inputs.at(0) == leaf.node() ? "" : "the graph has other ops in it";
  });
  check("has both gradients", [&] {
    return gradcheck([](const Inputs& in) { return hypotenuse(in[0], in[1]); }, {a, b}).failure;
  });
  check("notices that an input has changed since it was saved", [&] {
    Tensor changing = a.clone();
    const Variable y = hypotenuse(Variable(changing, /*requires_grad=*/true), b);
    changing.mutable_values()[0] += 1;
    try {
      y.backward(b);
    } catch (const Error&) {
      return "";
    }
    return "backward went on; keep tensors as Saved";
  });
  check("takes one variable twice", [&] {
    return gradcheck([](const Inputs& in) { return hypotenuse(in[0], in[0]); }, {a}).failure;
  });
  check("takes a constant", [&] {
    return gradcheck([&](const Inputs& in) { return hypotenuse(b.to(DType::F64), in[0]); }, {a})
        .failure;
  });
}

}  // namespace fovea::labs
