// One training step and one inference of an architecture, for comparison with PyTorch.
#pragma once

#include "models/architectures.h"
#include "nn/layers.h"
#include "nn/losses.h"

namespace fovea::test {

/// Gives "training_output", "gradient.NAME" for each parameter, and then "inference_output", in
/// PyTorch's layouts. `target` is labels or images. Dropout is off, as its masks are not PyTorch's.
inline NamedTensors probe(Sequential& network, const Tensor& input, const Tensor& target) {
  const Device device = network.device();
  const auto as_in_pytorch = [](const Variable& value) {
    return (value.shape().size() == 4 ? permute(value.detach(), {0, 3, 1, 2}) : value)
        .value()
        .to(Device::Cpu);
  };
  network.for_each_module([](Module& module) {
    if (dynamic_cast<Dropout*>(&module) != nullptr) module.set_training(false);
  });
  const Variable output = network(input.to(device));
  const bool has_labels = !is_floating(target.dtype());
  (has_labels ? cross_entropy(output, target.to(device)) : mse_loss(output, target.to(device)))
      .backward();

  NamedTensors results{{"training_output", as_in_pytorch(output)}};
  for (const auto& [name, parameter] : network.named_parameters()) {
    results["gradient." + name] = as_in_pytorch(parameter.grad());
  }
  const Inference inference(network);
  results["inference_output"] = as_in_pytorch(network(input.to(device)));
  return results;
}

/// What tests/parity/recorded.json was computed from.
struct SeededCase {
  SeededCase(const Architecture& architecture, int64_t batch, int64_t side,
             Head head = Head::Linear)
      : network((seed_modules(1), architecture.build({.classes = kClasses, .head = head}))) {
    Random random({2});
    // Fresh batchnorm would hide a fault in its scale or shift. Small scales at the end of each
    // residual branch also keep the deepest networks from magnifying rounding.
    for (const auto& [name, parameter] : network.named_parameters()) {
      Tensor values = parameter.value();
      if (values.rank() != 1) continue;
      const double middle = name.ends_with("bn3.weight") || name.ends_with("bias") ? 0 : 0.5;
      values.copy_from(random.uniform_tensor(values.shape(), middle - 0.2, middle + 0.2));
    }
    input = random.normal_tensor({batch, side, side, 3});
    target = architecture.is_classifier()
                 ? random.uniform_tensor({batch}, 0, kClasses).to(DType::I32)
                 : random.normal_tensor({batch, 4 * side, 4 * side, 3});
  }

  static constexpr int64_t kClasses = 5;

  Sequential network;
  Tensor input;
  Tensor target;
};

}  // namespace fovea::test
