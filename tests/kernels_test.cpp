#include <cmath>
#include <set>

#include "kernels/conv/conv.h"
#include "kernels/cpu/targets.h"
#include "kernels/emulator/emulator.h"
#include "kernels/example.h"
#include "kernels/ops/pixel_shuffle/pixel_shuffle.h"
#include "kernels/ops/pool/pool.h"
#include "kernels/runtime/doctor.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("kernels");

using kernels::ConvProblem;

void check_all_variants(Device device, int examples) {
  for (const kernels::VariantEntry& variant : kernels::list_variants(device)) {
    if (!variant.is_available()) continue;
    // The tiles of a rung are checked with it as well as alone.
    const bool is_a_tile = device == Device::Emu && variant.rung == 0;
    const kernels::Diagnosis diagnosis =
        kernels::diagnose(variant, is_a_tile ? kernels::kQuickExamples : examples);
    INFO(variant.id.op, " ", variant.id.variant, " on ", to_string(device));
    CHECK(diagnosis.failure == "");
    CHECK(diagnosis.examples > 0);
  }
}

template <class Op>
void check_call(const Op& call) {
  for (const Device device : devices()) {
    for (const kernels::Variant<Op>& variant : kernels::table<Op>()) {
      if (variant.device != device || variant.rung == 0 || !can_serve(variant, call)) continue;
      INFO(std::string(Op::kName), " ", std::string(variant.name), " on ", to_string(device));
      CHECK(check_variant(variant, call).failure == "");
    }
  }
}

void check_three_passes(const Shape& input, const Shape& weight, const ConvGeometry& geometry) {
  kernels::Example draw(0);
  const ConvProblem p = ConvProblem::from(input, weight, geometry);
  const Tensor x = draw.input(input);
  const Tensor w = draw.input(weight);
  const Tensor dy = draw.input(p.y().shape());
  check_call(kernels::ConvForward{p, {}, x, w, {}, kernels::Example::blank(dy.shape())});
  check_call(kernels::ConvDataGradient{p, dy, w, {kernels::Example::blank(input)}});
  check_call(kernels::ConvWeightGradient{p, x, dy, {kernels::Example::blank(weight)}});
}

TEST_CASE("every variant matches the reference") {
  for (const Device device : devices()) {
    if (device != Device::Cpu) {
      check_all_variants(device, kernels::kFullExamples);
      continue;
    }
    for (const std::string& target : kernels::vector_targets()) {
      INFO(target);
      kernels::use_vector_target(target);
      REQUIRE(kernels::current_vector_target() == target);
      check_all_variants(device, 4 * kernels::kFullExamples);
    }
    kernels::use_vector_target(kernels::vector_targets().front());
  }
}

TEST_CASE("every op has a variant on every device, and the quick check reaches each") {
  std::set<std::string_view> all_ops;
  for (const auto& variant : kernels::list_variants(Device::Cpu)) all_ops.insert(variant.id.op);
  for (const Device device : devices()) {
    std::set<std::string_view> served;
    for (const auto& variant : kernels::list_variants(device)) {
      if (variant.rung > 0) served.insert(variant.id.op);
    }
    CHECK(served == all_ops);
    check_all_variants(device, kernels::kQuickExamples);
  }
}

TEST_CASE("a variant repeats its bits, unless it declares that it may not") {
  kernels::emulator::settings().watch = false;
  for (const Device device : devices()) {
    for (const kernels::VariantEntry& variant : kernels::list_variants(device)) {
      INFO(variant.id.op, " ", variant.id.variant, " on ", to_string(device));
      const bool repeats =
          variant.repeats(0) && variant.repeats(1) && variant.repeats(6) && variant.repeats(7);
      if (variant.is_deterministic) CHECK(repeats);
      if (variant.id.variant == "atomic") CHECK_FALSE(repeats);
    }
  }
  kernels::emulator::settings().watch = true;
}

TEST_CASE("convolution at the sizes of real layers") {
  kernels::emulator::settings().watch = false;
  check_three_passes({4, 32, 32, 32}, {32, 3, 3, 32}, {.padding = 1});
  check_three_passes({3, 8, 8, 128}, {128, 3, 3, 128}, {.padding = 1});
  check_three_passes({2, 111, 111, 3}, {16, 2, 2, 3}, {});
  check_three_passes({1, 64, 64, 3}, {64, 7, 7, 3}, {.stride = 2, .padding = 3});
  check_three_passes({2, 14, 14, 256}, {130, 1, 1, 256}, {.stride = 2});
  check_three_passes({1, 24, 24, 64}, {3, 9, 9, 64}, {.padding = 4});
  // A last panel that borrows a vector, and blocks of a weight gradient that are cut evenly.
  check_three_passes({2, 9, 9, 130}, {72, 1, 1, 130}, {});
  check_three_passes({2, 7, 7, 672}, {80, 1, 1, 672}, {});
  check_three_passes({2, 9, 9, 24}, {24, 3, 3, 1}, {.padding = 1, .groups = 24});
  check_three_passes({2, 15, 15, 672}, {672, 5, 5, 1}, {.stride = 2, .padding = 2, .groups = 672});
  check_three_passes({3, 30, 57, 72}, {72, 3, 3, 1}, {.padding = 1, .groups = 72});
  check_three_passes({1, 5, 85, 40}, {40, 3, 3, 1}, {.stride = 2, .padding = 1, .groups = 40});
  check_three_passes({1, 6, 70, 24}, {24, 3, 5, 1},
                     {.stride = 3, .padding = 3, .dilation = 2, .groups = 24});
  check_three_passes({1, 4, 44, 32}, {32, 3, 3, 4}, {.padding = 1, .groups = 8});
  check_three_passes({1, 9, 9, 256}, {256, 3, 3, 8}, {.stride = 2, .padding = 1, .groups = 32});
  check_three_passes({1, 5, 5, 256}, {256, 3, 3, 32}, {.padding = 1, .groups = 8});
  kernels::emulator::settings().watch = true;
}

TEST_CASE("a batch or a side past the limit of a grid's y and z") {
  kernels::emulator::settings().watch = false;
  check_three_passes({70'000, 1, 1, 2}, {2, 1, 1, 2}, {});
  check_three_passes({1, 70'000, 1, 1}, {2, 3, 1, 1}, {});
  kernels::emulator::settings().watch = true;
}

TEST_CASE("a large convolution, checked on sampled outputs") {
  Random random({1});
  const ConvProblem p = ConvProblem::from({8, 112, 112, 64}, {64, 3, 3, 64}, {.padding = 1});
  const Tensor x = random.uniform_tensor(p.x().shape(), -1, 1);
  const Tensor w = random.uniform_tensor(p.w().shape(), -1, 1);
  for (const Device device : devices()) {
    if (device == Device::Emu) continue;  // Seven GFLOPs are too many for it.
    const Tensor y = Tensor::empty(p.y().shape(), device);
    kernels::run(kernels::ConvForward{p, {}, x.to(device), w.to(device), {}, y});
    const Floats values = y.to_vector();
    for (int sample = 0; sample < 300; ++sample) {
      const int64_t index = random.integer(0, y.size() - 1);
      const kernels::Position out = p.y().position(index);
      double expected = 0;
      for (int64_t i = 0; i < p.w().index(1, 0, 0, 0); ++i) {
        const kernels::Position tap = p.w().position(i);
        const int64_t row = out.row + tap.row - 1;
        const int64_t column = out.column + tap.column - 1;
        if (row < 0 || row >= 112 || column < 0 || column >= 112) continue;
        expected += double{x.values()[p.x().index(out.image, row, column, tap.channel)]} *
                    w.values()[p.w().index(out.channel, 0, 0, i)];
      }
      CHECK(std::abs(values[index] - expected) < 1e-4);
    }
  }
}

TEST_CASE("parallel_for runs each task once and passes an error on") {
  std::vector<int> runs(1000);
  parallel_ranges(1000, 7, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) runs[i] += 1;
  });
  CHECK(runs == std::vector<int>(1000, 1));
  const auto fail_at_five = [](int64_t task) {
    if (task == 5) fail("five");
  };
  CHECK_FAILS(parallel_for(10, fail_at_five), "five");
}

TEST_CASE("batchnorm, pooling and pixel shuffle with a batch or a side of 70,000") {
  kernels::emulator::settings().watch = false;
  for (const Shape& shape : {Shape{70'000, 1, 1, 4}, Shape{1, 70'000, 1, 4}}) {
    const Tensor x = Random({1}).normal_tensor(shape, 1);
    const Tensor ones = Tensor::full({4}, 1);
    check_call(kernels::BatchNormStatistics{0, x, ones, ones});
    check_call(kernels::BatchNormForward{{0, {}, x, ones, ones, ones, ones}, x});
    check_call(kernels::MaxPoolForward{kernels::PoolProblem::from("", shape, {.window = 1}), x, x});
    check_call(
        kernels::PixelShuffle{kernels::image_sizes("", shape), 2, true, x, {x.reshape({-1})}});
  }
  kernels::emulator::settings().watch = true;
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
