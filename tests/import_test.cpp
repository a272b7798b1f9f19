// ONNX files as models. tests/oracles/compare_imports.py checks each kind of node against ONNX
// Runtime.
#include "kernels/runtime/checker.h"
#include "models/onnx.h"
#include "models/onnx/graph_writer.h"
#include "models/pretrained.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("import");

Sequential small_classifier() {
  seed_modules(3);
  return Sequential(Conv2d(3, 16, 3, {.activation = Activation::hardswish()}),
                    Conv2d(16, 16, 3, {.stride = 2, .groups = 16}),
                    BatchNorm(16, Activation::silu()), GroupNorm(4, 16),
                    Activate(Activation::gelu()), Flatten(), Dense(int64_t{16} * 6 * 6, 3));
}

/// With no metadata, as another program's file has none.
void write_bare_classifier(const Path& file) {
  Sequential network = small_classifier();
  export_onnx(file, network, {1, 16, 16, 3});
}

std::vector<std::string> ops_of(Module& network, const Shape& input) {
  const Inference inference(network);
  std::vector<std::string> names;
  for (const GraphNode& node : trace(network, {input}).graph.nodes) {
    if (node.is_op()) names.emplace_back(name_of(node.op));
  }
  return names;
}

TEST_CASE("an imported network has whole layers again, no transposes, and the same results") {
  const TempFolder folder;
  write_bare_classifier(folder / "net.onnx");
  const LoadedNetwork imported = load_network(folder / "net.onnx");
  CHECK(ops_of(*imported.module, imported.inputs.front()) ==
        std::vector<std::string>{"conv2d", "hardswish", "conv2d", "batch_norm", "silu",
                                 "group_norm", "gelu", "reshape", "dense"});
  Sequential original = small_classifier();
  CHECK(imported.module->parameters().size() == original.parameters().size());
  const Tensor x = Random({1}).normal_tensor({5, 16, 16, 3});
  for (const bool is_training : {false, true}) {
    original.set_training(is_training);
    imported.module->set_training(is_training);
    CHECK(kernels::relative_error((*imported.module)(x).value(), original(x).value()) < 1e-5);
  }
}

TEST_CASE(
    "preprocessing and classes come from metadata, a config or options, and never from a guess") {
  const TempFolder folder;
  Classifier ours("mine", small_classifier(), {"a", "b", "c"},
                  {.size = 16, .mean = {0.1F, 0.2F, 0.3F}});
  export_onnx(folder / "ours.onnx", ours);
  CHECK(metadata_of(load_trained(folder / "ours.onnx")).at("fovea.preprocessing") ==
        metadata_of(ours).at("fovea.preprocessing"));
  CHECK(load_trained(folder / "ours.onnx").classes == ours.classes);

  const Path bare = folder / "bare.onnx";
  write_bare_classifier(bare);
  CHECK_FAILS(load_trained(bare), "--mean");
  ModelHints hints;
  hints.mean = {0.5F};
  hints.deviation = {1, 2, 3};
  CHECK(load_trained(bare, hints).preprocessing.mean == Floats{0.5F, 0.5F, 0.5F});
  CHECK(load_trained(bare, hints).classes == std::vector<std::string>{"0", "1", "2"});
  ModelHints in_bytes = hints;
  in_bytes.mean = {123};
  CHECK_FAILS(load_trained(bare, in_bytes), "divide both by 255");
  hints.class_names = folder / "names.txt";
  write_file(hints.class_names, {"\xEF\xBB\xBFone\r\ntwo\r\n"});
  CHECK_FAILS(load_trained(bare, hints), "2 class names, but the model has 3");
  write_file(hints.class_names, {"\xEF\xBB\xBFone\r\ntwo\r\nthree\r\n\r\n"});
  CHECK(load_trained(bare, hints).classes == std::vector<std::string>{"one", "two", "three"});

  write_file(folder / "config.json",
             {R"({"architecture": "convnext", "label_names": ["x", "y", "z"],
      "pretrained_cfg": {"input_size": [3, 16, 16], "mean": [0, 0, 0.25], "std": [1, 1, 1]}})"});
  CHECK(load_trained(bare).preprocessing.mean == Floats{0, 0, 0.25F});
  CHECK(load_trained(bare).classes.back() == "z");
}

TEST_CASE("a batchnorm of a vector is imported, though one sample could not train it") {
  const TempFolder folder;
  Sequential network(GlobalAvgPool(), BatchNorm(3), Dense(3, 2));
  export_onnx(folder / "net.onnx", network, {1, 4, 4, 3});
  const LoadedNetwork imported = load_network(folder / "net.onnx");
  const Tensor x = Random({1}).normal_tensor({5, 4, 4, 3});
  CHECK(kernels::relative_error((*imported.module)(x).value(), network(x).value()) < 1e-5);
}

TEST_CASE("an imported upscaler can be SRGAN's generator") {
  const TempFolder folder;
  Upscaler ours{&own_architecture("mine", 24, 0), 2,
                Sequential(Conv2d(3, 12, 3, {.padding = 1}), PixelShuffle(2))};
  export_onnx(folder / "ours.onnx", ours);
  write_striped_classes(folder / "data", 2, 96, 1);
  const Outcome outcome = run_fovea(folder,
                                    "train --model srgan --loss mse --from ours.onnx --data "
                                    "data/down --steps 1 --batch 2 --out run");
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(load_trained_upscaler(folder / "run").network.parameters().size() == 2);
}

TEST_CASE("every command takes an ONNX file, and it learns") {
  const TempFolder folder;
  write_bare_classifier(folder / "net.onnx");
  write_striped_classes(folder / "data", 30, 16, 1);
  const std::string model = "net.onnx --mean 0.5 --std 0.25 --json ";
  const auto trained =
      run_fovea(
          folder,
          "train --pretrained --data data --out run --epochs 8 --batch 8 --lr 0.003 --model " +
              model)
          .result();
  CHECK(trained["top1"] > 0.85);
  CHECK(run_fovea(folder, "predict run data/down --json").result()["predictions"][0]["label"] ==
        "down");
  for (const std::string& command :
       {"predict " + model + "data/down", "features " + model + "data/down/0.png --out maps",
        std::string("summary net.onnx"), std::string("graph net.onnx --out net.dot"),
        std::string("profile net.onnx --steps 1"), std::string("bench infer-net.onnx --steps 1"),
        std::string("export net.onnx --out again.onnx")}) {
    const Outcome outcome = run_fovea(folder, command);
    CHECK_MESSAGE(outcome.status == 0, command, outcome.err);
  }
}

TEST_CASE("an upscaler comes back with its range, and another program's takes the options'") {
  const TempFolder folder;
  Upscaler ours{&own_architecture("mine", 24, 0), 2,
                Sequential(Conv2d(3, 12, 3, {.padding = 1}), PixelShuffle(2))};
  export_onnx(folder / "ours.onnx", ours);
  Random random({1});
  const Image picture = striped_image(0, 20, random);
  CHECK(load_trained_upscaler(folder / "ours.onnx").upscale(picture) == ours.upscale(picture));

  Upsample nearest(3);
  export_onnx(folder / "nearest.onnx", nearest, {1, 8, 8, 3}, {.has_free_size = true});
  CHECK_FAILS(load_trained_upscaler(folder / "nearest.onnx"), "--mean");
  ModelHints hints;
  hints.mean = {0.25F};
  hints.deviation = {2};
  const Image large = load_trained_upscaler(folder / "nearest.onnx", hints).upscale(picture);
  CHECK(large.width == 60);
  CHECK(*large.at(31, 17) == *picture.at(10, 5));
}

TEST_CASE("what cannot be imported is named") {
  const TempFolder folder;
  const auto import_with = [&](const std::string& type, const onnx::Attributes& attributes) {
    onnx::GraphWriter writer;
    const std::vector<onnx::Dimension> shape{1, 3, 4, 4};
    writer.add_input("x", shape);
    writer.add_output("y", writer.add_node("block", type, {"x"}, attributes), shape);
    write_file(folder / "bad.onnx", {writer.to_model({})});
    import_onnx(folder / "bad.onnx");
  };
  CHECK_FAILS(import_with("LRN", {}), "its node 'block/LRN_0' is a LRN, an op that Fovea lacks");
  CHECK_FAILS(import_with("MaxPool", {{"dilations", onnx::Integers{2, 2}}}),
              "'block/MaxPool_0', a MaxPool: Fovea's pooling has no dilation");
  write_bare_classifier(folder / "bad.onnx");
  resize_file(folder / "bad.onnx", 3000);
  CHECK_FAILS(import_onnx(folder / "bad.onnx"), "cut short");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
