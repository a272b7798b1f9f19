#include <cmath>

#include "kernels/example.h"
#include "kernels/ops/counter/counter.h"
#include "kernels/ops/unary/unary.h"
#include "kernels/runtime/doctor.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("checker");

using kernels::Context;
using kernels::Increment;
using kernels::UnaryForward;

/// The checker's complaint about a kernel that should double 8 values, and then does `mischief`.
template <void (*kMischief)(float* x, float* y)>
std::string complaint() {
  const auto launch = [](const UnaryForward& call, const Context& /*context*/) {
    for (int i = 0; i < 7; ++i) call.y.data()[i] = 2 * call.x.data()[i];
    kMischief(call.x.data(), call.y.data());
  };
  const UnaryForward call{
      {kernels::UnaryKind::Affine, 2}, Tensor::full({8}, 1), kernels::Example::blank({8})};
  return kernels::check_variant<UnaryForward>({.launch = launch}, call).failure;
}

// NOLINTBEGIN(readability-non-const-parameter): they share one signature.
void finish(float* /*x*/, float* y) { y[7] = 2; }
void forget_the_last(float* /*x*/, float* /*y*/) {}
void round_badly(float* /*x*/, float* y) { y[7] = 2.001F; }
void read_past_the_end(float* x, float* y) { y[7] = 2 + 0 * x[8]; }
void write_past_the_end(float* /*x*/, float* y) { y[7] = y[8] = 2; }
void write_to_the_input(float* x, float* y) { x[0] = y[7] = 2; }
// NOLINTEND(readability-non-const-parameter)

/// Adds a variant to a table for the length of a test.
class TemporaryRow {
 public:
  explicit TemporaryRow(const kernels::Variant<Increment>& variant) {
    kernels::table<Increment>().push_back(variant);
  }
  ~TemporaryRow() {
    kernels::table<Increment>().pop_back();
    kernels::reset_selection();
  }
};

void do_nothing(const Increment& /*call*/, const Context& /*context*/) {}

double after_increment(int64_t counters = 1) {
  const Tensor counter = Tensor::zeros({counters}, Device::Cpu, DType::I64);
  kernels::run(Increment{counter});
  return counter.rows(0, 1).item();
}

TEST_CASE("the checker passes a right kernel and catches each kind of wrong one") {
  CHECK(complaint<finish>() == "");
  CHECK_CONTAINS(complaint<forget_the_last>(), "relative error of inf");
  CHECK_CONTAINS(complaint<round_badly>(), "relative error of 0.00018");
  CHECK_CONTAINS(complaint<read_past_the_end>(), "relative error of inf");
  CHECK_CONTAINS(complaint<write_past_the_end>(), "outside an output");
  CHECK_CONTAINS(complaint<write_to_the_input>(), "wrote to an input");
}

TEST_CASE("relative_error lets no NaN pass for a number") {
  const auto error = [](float actual, float expected) {
    return kernels::relative_error(Tensor::full({1}, actual), Tensor::full({1}, expected));
  };
  CHECK(error(3, 2) == 0.5);
  CHECK(error(NAN, NAN) == 0);
  CHECK(std::isinf(error(NAN, 1)));
  CHECK(std::isinf(error(1, NAN)));
  CHECK(std::isinf(error(INFINITY, -INFINITY)));
  CHECK(std::isinf(error(1, 0)));
}

TEST_CASE("a 16-bit result is forgiven its rounding to the nearest, and no more") {
  const auto error = [](DType dtype, double actual, double expected) {
    return kernels::error_beyond_rounding(Tensor::full({1}, actual, Device::Cpu, dtype),
                                          Tensor::full({1}, expected, Device::Cpu, DType::F64));
  };
  CHECK(error(DType::BF16, 1, 1 + 0x1p-8) == 0);
  CHECK(error(DType::BF16, 1, 1 + 0x3p-9) > 1e-3);
  CHECK(error(DType::F16, 1, 1 + 0x1p-11) == 0);
  CHECK(error(DType::F16, 1, 1 + 0x3p-12) > 2e-4);
  CHECK(error(DType::F16, INFINITY, 70'000) == 0);
  CHECK(std::isinf(error(DType::F16, INFINITY, 60'000)));
  CHECK(std::isinf(error(DType::F16, -INFINITY, 70'000)));
  CHECK(std::isinf(error(DType::BF16, NAN, 1)));
}

TEST_CASE("a preference beats the rung, for the calls that its variant supports") {
  const TemporaryRow row(
      {.name = "idle",
       .rung = 0,
       .supports = [](const Increment& call) { return call.counters.size() == 1; },
       .launch = do_nothing});
  CHECK(after_increment() == 1);
  kernels::prefer_variant("increment", "idle", Device::Cpu);
  CHECK(after_increment() == 0);
  CHECK(after_increment(2) == 1);
  CHECK_FAILS(kernels::prefer_variant("conv", "fast", Device::Emu),
              "few_outputs, grouped, mma, naive, persistent, pipelined");
  CHECK_FAILS(kernels::prefer_variant("con", "naive", Device::Emu), "no op 'con'");
}

TEST_CASE("a variant that fails the first check is never used, and no pass is noted") {
  const TempFolder notes;
  const TemporaryRow row({.name = "idle", .rung = 9, .launch = do_nothing});
  REQUIRE(after_increment() == 0);
  kernels::vet_device(Device::Cpu, notes.path());
  CHECK(after_increment() == 1);
  CHECK(is_empty(notes.path()));

  kernels::ban_variant({"increment", "plain", Device::Cpu});
  kernels::ban_variant({"increment", "reference", Device::Cpu});
  CHECK_FAILS(after_increment(), "increment: no working variant on cpu");
}

TEST_CASE("a build that passed the first check does not repeat it") {
  const TempFolder notes;
  static int launches = 0;
  const TemporaryRow row({.name = "counting", .launch = [](const Increment& call, const Context&) {
                            launches += 1;
                            call.reference();
                          }});
  kernels::vet_device(Device::Cpu, notes.path());
  CHECK(launches == kernels::kQuickExamples);
  kernels::vet_device(Device::Cpu, notes.path());
  CHECK(launches == kernels::kQuickExamples);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
