// Fovea's side of compare_pytorch.py.
//
//   fovea_probe ARCHITECTURE HEAD BATCH SIDE DEVICE FOLDER
//
// It takes FOLDER/torch.safetensors as its weights if that exists, and writes the weights as it
// saves a model, and the seeded input and target with the results.
#include "tests/parity/probe.h"

#include <fmt/format.h>

#include "kernels/emulator/emulator.h"
#include "models/model_file.h"

using namespace fovea;

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const Architecture* architecture = find_architecture(arguments.at(0));
  if (architecture == nullptr) throw std::invalid_argument(arguments[0]);
  const Head head = arguments.at(1) == "transfer" ? Head::Transfer : Head::Linear;
  test::SeededCase seeded(*architecture, std::stoi(arguments.at(2)), std::stoi(arguments.at(3)),
                          head);
  const Path folder = arguments.at(5);

  if (const Path given = folder / "torch.safetensors";
      exists(given) && architecture->is_classifier()) {
    const Classifier loaded = load_classifier(given, architecture);
    seeded.network.load_state_dict(loaded.network.state_dict());
    save_classifier(folder / "fovea.safetensors", loaded);
  } else {
    if (exists(given)) seeded.network.load_state_dict(load_safetensors(given).tensors);
    save_safetensors(folder / "fovea.safetensors", {seeded.network.state_dict()});
  }

  kernels::emulator::settings().watch = false;
  seeded.network.to(find_device(arguments.at(4)));
  NamedTensors results = test::probe(seeded.network, seeded.input, seeded.target);
  results.insert({{"input", seeded.input}, {"target", seeded.target}});
  save_safetensors(folder / "results.safetensors", {results});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
