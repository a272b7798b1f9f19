#include "kernels/runtime/checker.h"
#include "models/model_file.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "nn/summary.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("models");

Sequential build(std::string_view name, int64_t classes) {
  seed_modules(1);
  return find_architecture(name)->build({classes});
}

/// The gradients of one tiny step, by parameter.
NamedTensors gradients(std::string_view name, int64_t side, Device device,
                       DType dtype = DType::F32) {
  Sequential network = build(name, 4);
  network.to(dtype);
  network.to(device);
  const Tensor images = Random({2}).normal_tensor({2, side, side, 3}).to(dtype).to(device);
  cross_entropy(network(images), Tensor::from<int32_t>({3, 0}, {2}).to(device)).backward();
  NamedTensors result;
  for (const auto& [path, parameter] : network.named_parameters()) result[path] = parameter.grad();
  return result;
}

double norm(const Tensor& tensor) { return sqrt(sum(square(tensor.to(Device::Cpu)))).item(); }

/// Batchnorm cancels a bias before it, whose gradient is then only rounding. So a gradient that is
/// zero in exact arithmetic must be tiny, and the rest must agree.
void check_gradients(const NamedTensors& actual, const NamedTensors& exact) {
  for (const auto& [name, expected] : exact) {
    INFO(name);
    REQUIRE(actual.at(name));
    if (name.ends_with("conv.bias") && norm(expected) < 1e-12) {
      CHECK(norm(actual.at(name)) < 1e-5);
    } else {
      CHECK(norm(expected) > 1e-6);
      CHECK(kernels::relative_error(actual.at(name), expected) < 1e-4);
    }
  }
}

TEST_CASE("parameter counts are the published ones") {
  const BlankWeights blank;
  const auto count = [](std::string_view name, int64_t classes, Head head = Head::Linear) {
    int64_t total = 0;
    for (const Variable& parameter :
         find_architecture(name)->build({classes, 3, head}).parameters())
      total += parameter.value().size();
    return total;
  };
  CHECK(count("resnet18", 1000) == 11'689'512);
  for (const auto& [name, published] :
       std::map<std::string, int64_t>{{"mobilenetv3", 5'483'032},
                                      {"mobilenetv3-small", 2'542'856},
                                      {"efficientnet-b0", 5'288'548},
                                      {"efficientnet-b1", 7'794'184},
                                      {"efficientnet-b2", 9'109'994},
                                      {"efficientnet-b3", 12'233'232},
                                      {"efficientnet-b4", 19'341'616},
                                      {"inception-v3", 23'834'568},
                                      {"xception", 22'855'952},
                                      {"resnext50", 25'028'904},
                                      {"resnext101", 88'791'336},
                                      {"wide-resnet50", 68'883'240},
                                      {"wide-resnet101", 126'886'696}})
    CHECK(count(name, 1000) == published);
  CHECK(count("airbench", 10) == 1'971'352);
  CHECK(count("resnet34", 1000) == 21'797'672);
  CHECK(count("resnet50", 1000) == 25'557'032);
  CHECK(count("resnet101", 1000) == 44'549'160);
  CHECK(count("resnet152", 1000) == 60'192'808);
  CHECK(count("vgg16", 1000) == 138'357'544);
  CHECK(count("vgg19", 1000) == 143'667'240);
  CHECK(count("vgg19", 133, Head::Transfer) == 20'024'384 + 82'821);
  CHECK(count("srresnet", 0) == 1'549'462);
  CHECK(count("discriminator", 1) == 23'565'505);
  CHECK(count("cnn9", 10) == 483'152);
  CHECK(count("cnn18", 10) == 1'065'776);
  CHECK(count("dog-cnn", 133) == 19'189);
}

TEST_CASE("dog-cnn's sides") {
  Sequential network = build("dog-cnn", 133);
  std::vector<int64_t> sides;
  for (const LayerSummary& layer : summarize(network, {1, 224, 224, 3}).layers) {
    sides.push_back(layer.output[1]);
  }
  CHECK(sides == std::vector<int64_t>{223, 111, 110, 55, 54, 27, 64, 133});
}

// The larger models are too slow in F64; parity_test.cpp checks theirs against PyTorch's.
TEST_CASE("every trainable parameter of the small models gets its gradient, fused and unfused") {
  for (const Architecture& architecture : architectures().first(4)) {
    INFO(architecture.name);
    // At 16, airbench's last batchnorms would see only two values, and cancel nearly all gradient.
    const int64_t side = architecture.name == "airbench" ? 32 : 16;
    const NamedTensors exact = gradients(architecture.name, side, Device::Cpu, DType::F64);
    for (const bool fused : {false, true}) {
      set_fusion(fused);
      check_gradients(gradients(architecture.name, side, Device::Cpu), exact);
    }
  }
}

TEST_CASE("every gradient of a step of cnn9 agrees on every device") {
  const NamedTensors exact = gradients("cnn9", 8, Device::Cpu, DType::F64);
  for (const Device device : devices()) {
    INFO(to_string(device));
    check_gradients(gradients("cnn9", 8, device), exact);
  }
}

TEST_CASE("a saved model describes itself") {
  const TempFolder folder;
  Classifier original(*find_architecture("cnn9"), {"caf\u00e9", "\"b\""},
                      {{8, 12}, 0.9, Filter::Bicubic, {0.3F}, {0.7F}});
  save_classifier(folder / kModelFileName, original);
  Classifier loaded = load_classifier(folder.path());
  CHECK(loaded.classes == original.classes);
  Random random({1});
  const Image image = striped_image(0, 20, random);
  CHECK(loaded.predict(image, 1)[0].probability == original.predict(image, 1)[0].probability);

  TensorFile file = load_safetensors(folder / kModelFileName);
  const auto refusal = [&] {
    save_safetensors(folder / "changed", file);
    return error_of([&] { load_classifier(folder / "changed"); });
  };
  file.tensors.erase("fc.bias");
  CHECK_CONTAINS(refusal(), "changed: tensor 'fc.bias' is missing");
  file.metadata["fovea.format_version"] = "4";
  CHECK_CONTAINS(refusal(), "format version 4, and this Fovea reads versions 1 to 3");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
