// Activations in 16 bits: their types, the casts around fp32 code, and the weights' rounded copies.
#include "kernels/runtime/storage.h"

#include <cmath>

#include "autograd/node.h"
#include "experiments/timing/profiler.h"
#include "kernels/runtime/checker.h"
#include "kernels/runtime/tuning.h"
#include "nn/hooks.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "nn/optimizer.h"
#include "tensor/memory/recording.h"
#include "tensor/memory/shadow.h"
#include "tensor/support/host.h"
#include "tests/cards.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("storage");

using kernels::relative_error;

constexpr Device kEmu = Device::Emu;
constexpr std::array kNarrow{Precision::Bf16, Precision::Fp16};

Tensor random_images(int64_t channels = 8) {
  return Random({1}).normal_tensor({3, 6, 6, channels}).to(kEmu);
}

int64_t launches_of(const std::function<void()>& work) {
  Profiler profiler;  // NOLINT(misc-const-correctness): its hook writes to it.
  work();
  return profiler.total().kernels.launches;
}

TEST_CASE("a cast rounds to the nearest, on every device, and the CPU gets the values as F32") {
  const Tensor values = Tensor::from<float>({1 + 0x3p-8F, -70'000, 0x1p-24F, NAN, 0.1F}, {5});
  for (const Device device : devices()) {
    for (const Precision precision : kNarrow) {
      const Variable x(values.to(device), /*requires_grad=*/true);
      const Variable narrow = cast(x, storage_type(precision));
      CHECK(narrow.value().bytes() == 10);
      CHECK(narrow.value().device() == device);
      Tensor expected = values.clone();
      for (float& value : expected.mutable_values()) value = round_to(precision, value);
      CHECK(relative_error(narrow.value(), expected) == 0);
      if (device != Device::Cpu) CHECK(narrow.value().to(Device::Cpu).dtype() == DType::F32);

      sum(narrow * 2).backward();
      CHECK(x.grad().dtype() == DType::F32);
      CHECK(near(x.grad(), {2, 2, 2, 2, 2}));
      CHECK_FAILS(narrow.value().data(), "convert it with to(DType::F32)");
    }
  }
  CHECK_FAILS(cast(values, DType::I32), "it is for F32, BF16 and F16, not I32");
  CHECK_FAILS(Dense(1, 1).to(DType::BF16), "weights stay in F32");
}

TEST_CASE(
    "every layer's result and gradient have 16 bits; weights, statistics and the loss do not") {
  for (const Precision precision : kNarrow) {
    const Imitating imitating("sm_80", precision);
    Sequential network{Conv2d(3, 32, 3, {.padding = 1}),
                       BatchNorm(32),
                       Relu(),
                       PixelShuffle(2),
                       PRelu(),
                       Conv2d(8, 8, 3, {.groups = 2}),
                       MaxPool(),
                       AvgPool(),
                       Sigmoid(),
                       Dropout(0.5F),
                       GlobalAvgPool(),
                       Dense(8, 4),
                       Softmax()};
    network.to(kEmu);
    int seen = 0;
    const auto check = [&](const Tensor& tensor) {
      CHECK(tensor.dtype() == storage_type(precision));
      seen += 1;
    };
    std::vector<std::unique_ptr<Hook>> hooks;
    hooks.reserve(network.size());
    for (size_t i = 0; i < network.size(); ++i)
      hooks.push_back(std::make_unique<Hook>(network.part(i), check, check));
    const Variable loss =
        cross_entropy(network(random_images(3)), Tensor::zeros({3}, kEmu, DType::I32));
    loss.backward();
    CHECK(seen == 2 * std::ssize(hooks));
    CHECK(loss.value().dtype() == DType::F32);
    for (const Variable& parameter : network.parameters())
      CHECK(parameter.grad().dtype() == DType::F32);
    for (const auto& [name, tensor] : network.live_tensors())
      CHECK_FALSE(is_16_bit(tensor.dtype()));
  }
}

TEST_CASE("copy_from casts either way, and on the device, so that it can be replayed") {
  const Tensor values = Tensor::from<float>({1, -2.5, 3}, {3});
  for (const Device device : devices()) {
    Tensor narrow = Tensor::empty({3}, device, DType::BF16);
    Tensor wide = Tensor::empty({3}, device);
    narrow.copy_from(values);
    Replayed copy(device, [&] { wide.copy_from(narrow); });
    for (int i = 0; i < 3; ++i) copy();
    CHECK(wide.to_vector() == values.to_vector());
    CHECK_FAILS(narrow.copy_from(values.to(DType::I32)), "cannot copy I32");
  }
}

TEST_CASE("one weight may serve in two shapes") {
  const Imitating imitating("sm_80", Precision::Bf16);
  const auto result = [](Device device, DType dtype) {
    const Variable w =
        Random({1}).uniform_tensor({8, 1, 1, 8}, -3, 3).to(DType::I32).to(DType::F32).to(device);
    const Variable x = Tensor::full({2, 8}, 1, device, dtype);
    const Variable maps = conv2d(reshape(x, {2, 1, 1, 8}), w);
    return concatenate({flatten(maps), dense(x, reshape(w, {8, 8})),
                        matmul(concatenate({x, x}, 1), reshape(w, {16, 4}))},
                       1)
        .value()
        .to_vector();
  };
  CHECK(result(kEmu, DType::BF16) == result(Device::Cpu, DType::F32));
}

TEST_CASE("a batchnorm that is still in F32 keeps its digits in the backward pass") {
  const auto gradient = [](Device device) {
    seed_modules(1);
    Sequential network(BatchNorm(8), Conv2d(8, 8, 1));
    network.to(device);
    Random random({1});
    const Variable y = network(random.normal_tensor({3, 6, 6, 8}, 1000).to(device));
    sum(y * random.normal_tensor(y.shape()).to(device)).backward();
    return network.parameters().front().grad();
  };
  const Imitating imitating("sm_80", Precision::Bf16);
  CHECK(relative_error(gradient(kEmu), gradient(Device::Cpu)) < 0.01);
}

TEST_CASE("a loss does not overflow fp16 where its inputs do not") {
  const Tensor large = Tensor::full({4000}, 1000, kEmu, DType::F16);
  const Tensor zeros = Tensor::zeros({4000}, kEmu, DType::F16);
  CHECK(mse_loss(large, zeros).item() == doctest::Approx(1e6));
  CHECK(sum(large).item() == 4e6);
  CHECK((Variable(large) * Tensor::full({1}, 100, kEmu)).value().to_vector().front() == 1e5);
}

/// An op that knows nothing of 16 bits, and works on the host.
Variable doubled_on_host(const Variable& x) {
  const auto twice = [](const Tensor& tensor) {
    Tensor host = tensor.to(Device::Cpu).clone();
    for (float& value : host.mutable_values()) value *= 2;
    return host.to(tensor.device());
  };
  return record({"doubled"}, {x}, twice(x.value()),
                [=](const Tensor& dy, InputGradients& inputs) { inputs.add(0, twice(dy)); });
}

/// A residual block with a stride and a join, and whatever `middle` does. Gives every gradient.
/// One value that rounds across a kink would move them by percents, so two runs can be compared
/// only if their forward passes agree. That is why the weights are rounded beforehand.
std::vector<Tensor> block_gradients(Variable (*middle)(const Variable&),
                                    bool fuses_backward = true) {
  seed_modules(1);
  Sequential parts{Conv2d(8, 16, 1, {.bias = false}),
                   BatchNorm(16),
                   PRelu(),
                   Conv2d(16, 16, 3, {.padding = 1, .bias = false}),
                   BatchNorm(16, Activation::relu()),
                   Conv2d(16, 8, 3, {.stride = 2, .padding = 1}),
                   Conv2d(16, 8, 1, {.stride = 2})};
  for (const Variable& parameter : parts.parameters()) {
    Tensor weights = parameter.value();
    for (float& value : weights.mutable_values()) value = round_to(Precision::Bf16, value);
  }
  parts.to(kEmu);
  Random random({1});
  const Variable x(random.normal_tensor({3, 6, 6, 8}).to(kEmu), /*requires_grad=*/true);
  const Variable first = middle(parts.run_first(3, x));
  const Variable second = parts.part(4)(parts.part(3)(first), first);
  const Variable y = parts.part(5)(second) + parts.part(6)(second);
  set_fusion(fuses_backward);
  sum(y * random.normal_tensor(y.shape()).to(kEmu)).backward();
  set_fusion(true);
  std::vector<Tensor> gradients{x.grad()};
  for (const Variable& parameter : parts.parameters()) gradients.push_back(parameter.grad());
  return gradients;
}

void check_near(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                double tolerance) {
  for (size_t i = 0; i < expected.size(); ++i) {
    INFO("gradient ", i);
    CHECK(relative_error(actual[i], expected[i]) < tolerance);
  }
}

Variable unchanged(const Variable& x) { return x; }
Variable doubled(const Variable& x) { return 2 * x; }

TEST_CASE("an op of one's own, and a variant that has only fp32, work through casts") {
  const Imitating imitating("sm_80", Precision::Fp16);
  const std::vector<Tensor> expected = block_gradients(doubled);
  check_near(block_gradients(doubled_on_host), expected, 0.005);
  kernels::prefer_variant("conv", "register_tiles", kEmu);
  check_near(block_gradients(doubled), expected, 0.005);
  CHECK(kernels::take_unserved().empty());
  kernels::reset_selection();
}

TEST_CASE(
    "the gradients' epilogues take batchnorm's and the bias's sums, and change nothing else") {
  for (const Precision precision : {Precision::Tf32, Precision::Fp16}) {
    const Imitating imitating("sm_80", precision);
    const std::vector<Tensor> expected = block_gradients(unchanged, /*fuses_backward=*/false);
    Profiler profiler;  // NOLINT(misc-const-correctness): its hook writes to it.
    check_near(block_gradients(unchanged), expected, 0.005);
    const auto calls = [&](std::string_view op) {
      return std::ranges::count(profiler.launches(), op, &Launches::op);
    };
    CHECK(calls("reduce") == 1);  // The loss.
    CHECK(calls("batchnorm_backward") == 2);
    for (const Launches& call : profiler.launches()) {
      if (call.op == "batchnorm_backward") CHECK(call.kernels.launches == 1);
    }
  }
}

TEST_CASE("the optimiser's launch writes the rounded weights, and fixed ones are rounded once") {
  for (const Precision precision : {Precision::Tf32, Precision::Bf16, Precision::Fp16}) {
    const Imitating imitating("sm_80", precision);
    Conv2d layer(8, 8, 3);
    layer.to(kEmu);
    const Tensor x = random_images().to(storage_type(precision));
    const auto forward = [&] { layer(x); };
    CHECK(launches_of(forward) == 2);
    CHECK(launches_of(forward) == 1);

    Optimizer optimizer = adam(layer.parameters(), {0.1});
    optimizer.backward(mean(layer(x)));
    optimizer.step();
    CHECK(launches_of(forward) == 1);
    Floats expected = layer.weight.value().to_vector();
    for (float& value : expected) value = round_to(precision, value);
    const auto rounded = [&] {
      return Shadow::if_current(layer.weight.value(), kernels::rounded_key(precision));
    };
    CHECK(rounded().to_vector() == expected);

    layer.load_state_dict(Conv2d(8, 8, 3).state_dict());
    CHECK_FALSE(rounded());
    CHECK(launches_of(forward) == 2);
  }
}

std::string variant_of_a_convolution() {
  Profiler profiler;  // NOLINT(misc-const-correctness): its hook writes to it.
  conv2d(random_images(), Tensor::zeros({8, 1, 1, 8}, kEmu));
  return std::string(profiler.launches().back().variant);
}

// The next test runs this one in a process of its own, with a cache of its own.
TEST_CASE("as a program" * doctest::skip()) {
  const Imitating imitating("sm_80");
  set_precision(std::nullopt);
  CHECK(precision_on(kEmu) == Precision::Tf32);
  CHECK(precision_on(Device::Cpu) == Precision::Fp32);
  CHECK(variant_of_a_convolution() == environment("EXPECTED_VARIANT"));
}

TEST_CASE("a program gets the command's defaults: tensor cores, and the tuning table") {
  const TempFolder cache;
  const auto passes_with = [&](std::string_view variant) {
    const std::string command = fmt::format(
        "FOVEA_CACHE='{}' EXPECTED_VARIANT={} '{}' --no-skip -tc='as a program' --minimal",
        cache.path().string(), variant, program_file().string());
    return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  };
  CHECK(passes_with("pipelined"));
  const Imitating imitating("sm_80", Precision::Tf32);
  kernels::save_tuning(
      cache / "tuning.tsv", kEmu,
      {{"conv_forward", kernels::ConvProblem::parse("n=3,h=6,c=8,k=8,r=1").key(), "mma"}});
  CHECK(passes_with("mma"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
