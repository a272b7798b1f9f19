#include "autograd/gradcheck.h"
#include "autograd/node.h"
#include "autograd/ops.h"
#include "tensor/memory/allocator.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("autograd");

Variable leaf(const Floats& values) { return {Tensor::from(values, {std::ssize(values)}), true}; }

TEST_CASE("gradients add up at joins and over passes") {
  Variable x = leaf({2, 3});
  sum(x * x + x).backward();
  CHECK(x.grad().to_vector() == Floats{5, 7});
  sum(x).backward();
  CHECK(x.grad().to_vector() == Floats{6, 8});
  x.clear_grad();
  CHECK_FALSE(x.grad());
}

TEST_CASE("a gradient shared by an addition is not changed through its other owner") {
  const Variable a = leaf({1});
  const Variable b = leaf({1});
  const Variable tripled = a * 3;
  const Tensor upstream = Tensor::full({1}, 1);
  (a + b + tripled).backward(upstream);
  CHECK(a.grad().item() == 4);
  CHECK(b.grad().item() == 1);
  CHECK(upstream.item() == 1);
}

TEST_CASE("constants, frozen leaves, detach and NoGrad get no gradient") {
  const Variable x = leaf({2});
  Variable frozen = leaf({5});
  frozen.set_requires_grad(false);
  (x * frozen + x.detach()).backward();
  CHECK(x.grad().item() == 5);
  CHECK_FALSE(frozen.grad());

  const NoGrad no_grad;
  CHECK_FALSE((x * x).requires_grad());
}

TEST_CASE("a chain of 200,000 ops needs no deep stack, run backward or not") {
  const Variable x = leaf({1});
  for (const bool run_backward : {false, true}) {
    Variable y = x;
    for (int i = 0; i < 200'000; ++i) y = identity(y);
    if (run_backward) y.backward();
  }
  CHECK(x.grad().item() == 1);
}

TEST_CASE("backward frees what forward saved") {
  const Variable x(Tensor::zeros({1 << 16}), true);
  const auto used = [] { return allocator(Device::Cpu).stats().used_bytes; };
  sum(x).backward();
  const size_t before = used();
  const Variable loss = sum(exp(exp(x)));
  CHECK(used() >= before + 2 * x.value().bytes());
  loss.backward();
  CHECK(used() < before + 1024);
}

TEST_CASE("misuse of backward is an error") {
  const Variable x = leaf({1, 2});
  CHECK_FAILS((x * 2).backward(), "[2] is not a single value");
  CHECK_FAILS(sum(x.detach()).backward(), "no variable that requires a gradient");
  CHECK_FAILS(record({"rounding"}, {x}, Tensor::zeros({}), nullptr).backward(),
              "rounding has no gradient");

  const Variable used_twice = sum(x * x);
  used_twice.backward();
  CHECK_FAILS(used_twice.backward(), "freed by an earlier backward");

  const Variable stale = sum(x * x);
  Tensor(x.value()).mutable_values()[0] = 7;
  CHECK_FAILS(stale.backward(), "backward of multiply: a tensor of shape [2] was changed");
}

TEST_CASE("gradcheck passes a gradient that is truly zero") {
  Random random({1});
  const auto shift_then_normalise = [](const std::vector<Variable>& in) {
    return batch_norm(in[0] + in[1], {in[2], in[2]});
  };
  const std::vector inputs{random.normal_tensor({6, 3}), random.normal_tensor({3}),
                           random.normal_tensor({3})};
  CHECK(gradcheck(shift_then_normalise, inputs).failure == "");
}

TEST_CASE("gradcheck catches a gradient that is slightly wrong, or missing") {
  const std::vector inputs{Random({1}).normal_tensor({4})};
  const auto doubling = [](float claimed) {
    return [=](const std::vector<Variable>& in) {
      return record({"double"}, {in[0]}, (in[0] * 2).value(),
                    [=](const Tensor& dy, InputGradients& gradients) {
                      gradients.add(0, (dy * claimed).value());
                    });
    };
  };
  CHECK(gradcheck(doubling(2), inputs));
  CHECK_CONTAINS(gradcheck(doubling(2.001F), inputs).failure,
                 "input 0 has a relative error of 0.0005");
  CHECK_FALSE(gradcheck([](const auto& in) { return in[0] * in[0].detach(); }, inputs));
  CHECK_FALSE(gradcheck([](const auto& in) { return sqrt(-abs(in[0])); }, inputs));

  const GradcheckOptions in_floats{DType::F32, 1e-2, 1e-2};
  CHECK(gradcheck(doubling(2), inputs, in_floats));
  CHECK_FALSE(gradcheck(doubling(2.1F), inputs, in_floats));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
