#include <nlohmann/json.hpp>
#include <set>

#include "kernels/emulator/emulator.h"
#include "kernels/runtime/checker.h"
#include "tests/parity/probe.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("parity");

// PyTorch's results in fp64, which parity/compare_pytorch.py wrote.
nlohmann::json recorded() {
  return nlohmann::json::parse(
#include <parity_recorded.inc>
  );
}

// Rounding tips a few values across ReLU's kink, and the deepest networks magnify that to a percent
// or two, in PyTorch's own fp32 as well. A wrong layer or formula is off by far more.
constexpr double kGradientTolerance = 0.05;

double norm(const Tensor& tensor) { return sqrt(sum(square(tensor))).item(); }

void check_against(const nlohmann::json& record, Device device) {
  const std::string name = record["architecture"];
  INFO(name, " on ", to_string(device));
  SeededCase seeded(*find_architecture(name), record["batch"], record["side"],
                    record["head"] == "transfer" ? Head::Transfer : Head::Linear);
  seeded.network.to(device);
  const NamedTensors results = probe(seeded.network, seeded.input, seeded.target);
  for (const auto& [key, values] : record["first_values"].items()) {
    const std::string what = key;
    INFO(what);
    const Tensor expected = Tensor::from(values.get<std::vector<double>>(), {std::ssize(values)});
    const Tensor actual = results.at(key).reshape({-1}).rows(0, expected.size());
    CHECK(kernels::relative_error(actual, expected) <
          (key.ends_with("output") ? 1e-4 : kGradientTolerance));
  }
  for (const auto& [key, value] : record["norms"].items()) {
    CHECK(std::abs(norm(results.at(key)) / value.get<double>() - 1) < kGradientTolerance / 10);
  }
  for (const auto& [key, tensor] : results) {
    if (!key.ends_with("bias")) CHECK(norm(tensor) > 0);  // Batchnorm may cancel a bias.
  }
}

TEST_CASE("every architecture gives PyTorch's outputs and gradients, fused and unfused") {
  std::set<std::string> covered;
  for (const auto& record : recorded()) {
    covered.insert(record["architecture"]);
    for (const Device device : devices()) {
      if (device == Device::Emu) continue;
      for (const bool fused : {false, true}) {
        set_fusion(fused);
        check_against(record, device);
      }
    }
  }
  CHECK(covered.size() == architectures().size() - 1);  // srgan is srresnet, trained otherwise.
}

TEST_CASE("so do those that are small enough for the emulator") {
  kernels::emulator::settings().watch = false;
  for (const auto& record : recorded()) {
    if (std::set<std::string>{"dog-cnn", "resnet18", "srresnet"}.contains(record["architecture"]))
      check_against(record, Device::Emu);
  }
  kernels::emulator::settings().watch = true;
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
