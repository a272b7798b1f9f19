// Fovea's side of compare_srgan.py: one step of each network, from the files in a folder.
//
//   fovea_probe_srgan FOLDER LAYER
#include <cstdio>

#include "experiments/tasks/upscaler_losses.h"
#include "models/upscalers/srgan.h"
#include "nn/layers.h"
#include "nn/optimizer.h"

using namespace fovea;

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const Path folder = arguments.at(0);
  Sequential generator = srresnet();
  UpscalerLosses losses{.mse_weight = 0,
                        .vgg = load_vgg_loss(folder / "vgg", arguments.at(1)),
                        .adversarial_weight = 1e-3F};
  Sequential& judge = losses.discriminator.emplace(discriminator());
  generator.load_state_dict(load_safetensors(folder / "generator").tensors);
  judge.load_state_dict(load_safetensors(folder / "discriminator").tensors);
  NamedTensors images = load_safetensors(folder / "images").tensors;

  NamedTensors results;
  const auto step = [&](const std::string& name, const Module& network, const Variable& loss) {
    loss.backward();
    results["loss." + name] = loss.value();
    for (const auto& [path, parameter] : network.named_parameters()) {
      const Variable gradient = parameter.grad();
      results[(name + ".").append(path)] =
          (gradient.shape().size() == 4 ? permute(gradient, {0, 3, 1, 2}) : gradient).value();
    }
    sgd(network.parameters(), {1e-4}).step();
  };
  const Variable made = generator(images["small"]);
  step("discriminator", judge, losses.of_discriminator(made.value(), images["large"]));
  step("generator", generator, losses.of_generator(made, images["large"]));
  save_safetensors(folder / "results", {results});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
