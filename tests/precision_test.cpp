#include <cmath>

#include "experiments/fit.h"
#include "models/small_cnns.h"
#include "models/srgan.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "tests/cards.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("precision");

std::vector<double> losses_of(bool is_upscaler, Device device) {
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
  for (int step = 0; step < 4; ++step) {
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
