#include <fovea_test.h>

#include "autograd/graph.h"
#include "lab.h"
#include "tensor/error.h"
#include "tensor/random.h"

using namespace fovea;

namespace {

/// The test's argument.
enum Case : uint8_t { kBoth, kOneOp, kChangedInput, kOneVariableTwice, kConstant };

bool backward_throws(const Variable& y, const Tensor& dy) {
  try {
    y.backward(dy);
    return false;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

void run_test(Test& test) {
  const int which = test.argument(0);
  Random random({test.random_bits()});
  Tensor values = random.normal_tensor({2, 3});
  const Tensor dy = random.normal_tensor({2, 3});
  const Variable a(values, /*requires_grad=*/true);
  const Variable b =
      which == kOneVariableTwice ? a : Variable(random.normal_tensor({2, 3}), which != kConstant);
  const Variable y = which == kConstant ? labs::hypotenuse(b, a) : labs::hypotenuse(a, b);
  test.answer("y", y.value().to_vector());
  if (which == kOneOp)
    return test.require(y.node() && y.node()->inputs.at(0) == a.node(),
                        "the graph has other ops in it");
  if (which == kChangedInput) {
    values.mutable_values()[0] += 1;
    return test.require(backward_throws(y, dy), "backward went on; keep tensors as Saved");
  }
  y.backward(dy);
  if (a.grad()) test.answer("a's gradient", a.grad().to_vector());
  if (b.grad()) test.answer("b's gradient", b.grad().to_vector());
}
