// What export refuses. tests/oracles/check runs what it writes through ONNX's checker and runtime.
#include "autograd/node.h"
#include "models/model_file.h"
#include "models/onnx.h"
#include "nn/layers.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("export");

TEST_CASE("a network that a trace would get wrong is refused") {
  const TempFolder folder;
  const auto refusal = [&](const std::function<Variable(const Variable&)>& function) {
    Lambda network(function);
    return error_of(
        [&] { export_onnx(folder / "a.onnx", network, {1, 4, 4, 2}, {.has_free_size = true}); });
  };
  using In = const Variable&;
  CHECK_CONTAINS(refusal([](In x) { return x / static_cast<float>(x.dim(0)); }),
                 "affine: it depends on the input's size");
  CHECK_CONTAINS(refusal([](In x) { return slice(x, 1, 0, x.dim(1) / 2); }), "slice: it depends");
  CHECK_CONTAINS(refusal([](In x) { return x.dim(0) > 1 ? relu(x) : x; }),
                 "ops depend on its input");
  CHECK_CONTAINS(refusal([](In x) { return x + mean(x).value(); }), "no op made it");
  CHECK_CONTAINS(refusal([](In x) { return record({"mine"}, {x}, x.value(), nullptr); }),
                 "mine: it has no ONNX form");
  CHECK_FALSE(exists(folder / "a.onnx"));
  CHECK(refusal([](In x) { return relu(x); }) == "no error");
}

TEST_CASE("the command writes the classes, and never replaces the model") {
  const TempFolder folder;
  save_classifier(folder / "net.safetensors",
                  Classifier(*find_architecture("dog-cnn"), {"pug", "kelpie"}, {.size = 16}));
  run_fovea(folder, "export net.safetensors --out out/net.onnx --json").result();
  CHECK(contains(read_file(folder / "out/net.onnx"), R"(["pug","kelpie"])"));
  CHECK_CONTAINS(run_fovea(folder, "export net.safetensors --out net.safetensors").err,
                 "must end in .onnx");
  CHECK_CONTAINS(run_fovea(folder, "export cnn9 --out a.onnx").err, "no trained weights");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
