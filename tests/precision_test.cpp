#include <cmath>

#include <set>
#include "experiments/fit.h"
#include "experiments/tasks/upscaler_losses.h"
#include "kernels/dispatch.h"
#include "models/classifiers/small_cnns.h"
#include "models/upscalers/srgan.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "tests/cards.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("precision");

std::vector<double> losses_of(bool is_upscaler, Device device, int steps = 4) {
  seed_modules(1);
  Sequential network = is_upscaler ? srresnet(/*blocks=*/2, /*width=*/8) : cnn9({.classes = 3});
  network.to(device);
  Optimizer optimizer =
      is_upscaler ? adam(network.parameters()) : sgd(network.parameters(), {0.002});
  Random random({1});
  // With fewer images, a single value that rounds across a kink would move the loss by percents.
  const Tensor images =
      random.normal_tensor(is_upscaler ? Shape{4, 3, 3, 3} : Shape{12, 8, 8, 3}).to(device);
  const Tensor labels = random.uniform_tensor({12}, 0, 3).to(DType::I32);
  const Tensor target = (is_upscaler ? Tensor::full({4, 12, 12, 3}, 0.5) : labels).to(device);
  std::vector<double> losses;
  for (int step = 0; step < steps; ++step) {
    const Variable loss =
        is_upscaler ? mse_loss(network(images), target) : cross_entropy(network(images), target);
    optimizer.backward(loss);
    optimizer.step();
    losses.push_back(loss.item());
  }
  return losses;
}

TEST_CASE("cnn9 and a small SRResNet train in each precision as they do in fp32") {
  for (const bool is_upscaler : {false, true}) {
    const std::vector<double> expected = losses_of(is_upscaler, Device::Cpu);
    REQUIRE(expected.back() < 0.85 * expected.front());
    for (const Device device : devices()) {
      for (const Precision precision : {Precision::Tf32, Precision::Bf16, Precision::Fp16}) {
        const Imitating imitating(precision == Precision::Fp16 ? "sm_75" : "sm_86", precision,
                                  /*watch=*/is_upscaler);
        if (!has_precision(device, precision)) continue;
        INFO(to_string(precision), " on ", to_string(device), " for the upscaler: ", is_upscaler);
        const std::vector<double> losses = losses_of(is_upscaler, device);
        CHECK(losses != expected);
        for (size_t step = 0; step < losses.size(); ++step)
          CHECK(std::abs(losses[step] / expected[step] - 1) < 0.02);
      }
    }
  }
}

TEST_CASE("cnn9 trains on each of Hopper's rungs as it does in fp32") {
  const std::vector<double> expected = losses_of(/*is_upscaler=*/false, Device::Cpu);
  for (const char* rung : {"wgmma", "tma", "persistent"}) {
    const Imitating imitating("sm_90", Precision::Bf16, /*watch=*/false);
    kernels::prefer_variant("conv", rung, Device::Emu);
    std::set<std::string_view> served;
    kernels::launch_hook() = [&](const kernels::VariantId& id, kernels::Cost, const auto& launch) {
      if (id.variant == rung) served.insert(id.op);
      launch();
    };
    const std::vector<double> losses = losses_of(/*is_upscaler=*/false, Device::Emu, /*steps=*/2);
    kernels::launch_hook() = nullptr;
    kernels::reset_selection();
    INFO(std::string(rung));
    CHECK(served.size() == 3);
    for (size_t step = 0; step < losses.size(); ++step)
      CHECK(std::abs(losses[step] / expected[step] - 1) < 0.02);
  }
}

/// Both networks' losses in two of SRGAN's steps,
/// the second of which shows the first one's updates.
std::vector<double> adversarial_losses(Device device) {
  seed_modules(1);
  Sequential generator = srresnet(/*blocks=*/1, /*width=*/8);
  UpscalerLosses losses{.mse_weight = 1, .adversarial_weight = 0.1F};
  const Activation leaky = Activation::leaky_relu(0.2F);
  Sequential& judge = losses.discriminator.emplace(
      Conv2d(3, 8, 3, {.padding = 1, .activation = leaky}),
      Conv2d(8, 8, 3, {.stride = 2, .padding = 1}), BatchNorm(8, leaky), Flatten(),
      Dense(int64_t{8} * 6 * 6, 16), LeakyRelu(0.2F), Dense(16, 1));
  losses.vgg.emplace(Classifier(*find_architecture("vgg16"), {"a"}, {}, Head::Transfer), "conv1_1");
  for (Sequential* network : {&generator, &judge}) network->to(device);
  losses.vgg->to(device);
  Optimizer optimizer = adam(generator.parameters());
  Optimizer rival = adam(judge.parameters(), {0.005});
  Random random({1});
  const Tensor small = random.normal_tensor({4, 3, 3, 3}).to(device);
  const Tensor real = random.normal_tensor({4, 12, 12, 3}, 0.5, 0.2).to(device);
  std::vector<double> all;
  for (int step = 0; step < 2; ++step) {
    const Variable made = generator(small);
    const Variable rival_loss = losses.of_discriminator(made.value(), real);
    rival.backward(rival_loss);
    rival.step();
    const Variable loss = losses.of_generator(made, real);
    optimizer.backward(loss);
    optimizer.step();
    all.insert(all.end(), {rival_loss.item(), loss.item()});
  }
  return all;
}

TEST_CASE("SRGAN's steps in 16 bits follow those in fp32") {
  const std::vector<double> expected = adversarial_losses(Device::Cpu);
  for (const size_t i : {0, 1}) REQUIRE(expected[i + 2] < 0.95 * expected[i]);
  for (const Device device : devices()) {
    for (const Precision precision : {Precision::Bf16, Precision::Fp16}) {
      const Imitating imitating("sm_80", precision);
      if (!has_precision(device, precision)) continue;
      const std::vector<double> losses = adversarial_losses(device);
      for (size_t i = 0; i < losses.size(); ++i)
        CHECK(std::abs(losses[i] / expected[i] - 1) < 0.02);
    }
  }
}

TEST_CASE("train learns Fashion-MNIST in 16 bits, and its loss follows the CPU's" *
          doctest::test_suite("needs_fashion_mnist") *
          doctest::skip(!std::filesystem::exists("/usr/share/datasets/fashion-mnist") ||
                        !kernels::emulator::is_watching())) {  // The sanitizers would take minutes.
  const auto losses_with = [](const std::string& options) {
    const Outcome outcome = run_fovea(TempFolder(),
                                      "train --model dog-cnn --image-size 16 --limit 200 --batch 8 "
                                      "--steps 150 --lr 0.01 --json " +
                                          options);
    std::vector<double> losses;
    for (const auto& line : outcome.objects()) losses.push_back(line["loss"]);
    REQUIRE(outcome.result()["steps"] == 150);
    return losses;
  };
  const std::vector<double> expected = losses_with("--device cpu");
  REQUIRE(expected.back() < 0.5 * expected.front());
  for (const std::string precision : {"bf16", "fp16"}) {
    INFO(precision);
    const std::vector<double> losses =
        losses_with("--device emu --emu-fast --emu-card sm_80 --precision " + precision);
    for (size_t epoch = 0; epoch < expected.size(); ++epoch)
      CHECK(std::abs(losses.at(epoch) / expected[epoch] - 1) < 0.05);
  }
}

TEST_CASE("in fp16 the loss is scaled, and an overflow skips the step and halves the scale") {
  const Imitating imitating("sm_75", Precision::Fp16);
  for (const Device device : devices()) {
    if (device == Device::Cpu) continue;
    const Variable weight(Tensor::zeros({1, 1, 1, 1}, device), true);
    Optimizer optimizer = sgd({weight}, {1});
    const auto step = [&](float gradient, bool is_scaled) {
      const Variable loss = sum(conv2d(Tensor::full({1, 1, 1, 1}, 1, device), weight)) * gradient;
      is_scaled ? optimizer.backward(loss) : loss.backward();
      optimizer.step();
      return weight.item();
    };
    CHECK(step(0x1p-30F, false) == 0);
    CHECK(step(0x1p-30F, true) == -0x1p-30);
    CHECK(step(16, true) == -0x1p-30);
    CHECK(optimizer.loss_scale() == 2048);
    CHECK(step(16, true) == -16);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
