// Hooks, the NaN check, the graph's drawing and Grad-CAM.
#include "autograd/checks/nan_check.h"
#include "models/grad_cam.h"
#include "models/model_file.h"
#include "nn/dot.h"
#include "nn/hooks.h"
#include "nn/layers.h"
#include "tensor/memory/recording.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("internals");

TEST_CASE("a hook sees a layer's output and gradient until it ends") {
  Sequential model(Lambda([](const Variable& x) { return 3 * x; }), Lambda(square));
  const Variable x(Tensor::from<float>({1, 2}, {2}), /*requires_grad=*/true);
  std::vector<Tensor> seen;
  const auto keep = [&](const Tensor& tensor) { seen.push_back(tensor); };
  Variable late;
  {
    const Hook hook(model.find("0"), keep, keep);
    sum(model(x)).backward();
    late = sum(model(x));
  }
  late.backward();
  model(x);
  REQUIRE(seen.size() == 3);
  CHECK(near(seen[0], {3, 6}));
  CHECK(near(seen[1], {6, 12}));
  CHECK(near(x.grad(), {36, 72}));
  CHECK_FAILS(model.find("2"), "no layer '2' in the model, which has 0 1");
}

TEST_CASE("layers that would merge still show their own outputs") {
  Sequential model(Conv2d(1, 4, 1), BatchNorm(4, {}, 0.1F, 3), PRelu(), PixelShuffle(2), PRelu());
  const Tensor x = Random({1}).normal_tensor({1, 2, 2, 1});
  const Inference inference(model);
  const std::vector<double> merged = model(x).value().to_vector<double>();
  Variable alone = x;
  for (size_t i = 0; i < model.size(); ++i) {
    alone = model.part(i)(alone);
    Tensor seen;
    const Hook hook(model.part(i), [&](const Tensor& y) { seen = y; });
    CHECK(near(model(x).value(), merged));
    CHECK(near(seen, alone.value().to_vector<double>()));
  }
}

TEST_CASE("the NaN check names the first op, forward or backward") {
  Sequential model;
  model.add("shift", Lambda([](const Variable& x) { return x - 1; }));
  model.add("root", Lambda([](const Variable& x) { return sqrt(x); }));
  model.add("mute", Lambda([](const Variable& x) { return x * 0; }));
  const auto step = [&](float value) {
    model(Variable(Tensor::full({1}, value), true)).backward();
  };
  CHECK_FAILS(step(0), "no error");
  set_nan_check(true);
  CHECK_FAILS(step(5), "no error");
  CHECK_FAILS(step(0), "was made by sqrt in root");
  CHECK_FAILS(step(1), "by the backward of sqrt in root");
  CHECK_FAILS(step(NAN), "was given to affine in shift");
  set_nan_check(false);
  set_replay(true);
}

TEST_CASE("the graph shows shapes and saved tensors, and folds") {
  Sequential model;
  model.add("block", Sequential(Conv2d(1, 2, 3), BatchNorm(2), MaxPool()));
  model.add("say \"x\"", Flatten());
  const GraphDrawing open = draw_graph(model, {2, 6, 6, 1});
  CHECK(open.ops == 5);
  // The input, the convolution's output, a mean and a variance, and the pool's winners.
  CHECK(open.saved_bytes == 4 * (72 + 64 + 2 + 2 + 16));
  for (const char* part :
       {R"(conv2d: block.0\n[2, 4, 4, 2]\nsaves input [2, 6, 6, 1]\nsaves weight [2, 3, 3, 1])",
        "saves winners [2, 2, 2, 2]", "input -> n0", "n2 -> n3", R"(say \"x\")",
        "block: Sequential"})
    CHECK_CONTAINS(open.dot, part);
  CHECK(model.state_dict().at("block.1.num_batches_tracked").item() == 0);

  const GraphDrawing folded = draw_graph(model, {2, 6, 6, 1}, 1);
  CHECK_CONTAINS(folded.dot, R"(block: Sequential\n[2, 2, 2, 2]\n3 ops, saving 0.6 kB)");
  CHECK_FALSE(contains(folded.dot, "n2 ["));
  model.freeze();
  CHECK(draw_graph(model, {2, 6, 6, 1}).saved_bytes == 0);
}

TEST_CASE("Grad-CAM weights each map by its mean gradient") {
  Sequential model(Conv2d(1, 2, 1, {.bias = false}), GlobalAvgPool(), Dense(2, 2));
  model.load_state_dict({{"0.weight", Tensor::from<float>({1, 2}, {2, 1, 1, 1})},
                         {"2.weight", Tensor::from<float>({4, 8, 12, -8}, {2, 2})},
                         {"2.bias", Tensor::zeros({2})}});
  const Tensor image = Tensor::from<float>({1, -2, 3, 0}, {1, 2, 2, 1});
  // The maps are x and 2x, and their weights a quarter of the dense layer's.
  CHECK(near(grad_cam(model, last_convolutional_part(model, image.shape()), image, 0),
             {5, 0, 15, 0}));
  CHECK(near(grad_cam(model, model.part(0), image, 1), {0, 2, 0, 0}));
  CHECK(model.parameters().front().requires_grad());
  CHECK_FALSE(model.parameters().front().grad());
  CHECK_FAILS(grad_cam(model, model.part(1), image, 0), "needs a layer that gives maps");
}

TEST_CASE("graph and features write their files") {
  const TempFolder folder;
  const auto drawn =
      run_fovea(folder, "graph cnn9 --depth 1 --out g/cnn9.svg --json", "PATH=/absent").result();
  CHECK(drawn["svg"].is_null());
  CHECK_CONTAINS(read_file(folder / "g/cnn9.dot"), R"(stage2: Sequential\n[2, 16, 16, 64])");

  save_classifier(folder / "net", Classifier(*find_architecture("cnn9"), {"a", "b"}, {.size = 16}));
  Random random({1});
  save_image(folder / "features/filters.png", striped_image(0, 16, random));
  const std::string command = "features net features/filters.png --json ";
  const auto result =
      run_fovea(folder, command + "--out f --layer stage2.1.conv --class b").result();
  CHECK(result["grad_cam"]["index"] == 1);
  CHECK(result["grad_cam"]["shape"] == Shape{4, 4});
  CHECK(load_image(folder / "f/maps-stage2.1.conv.png").width == 8 * (48 + 2) + 2);
  CHECK(load_image(folder / "f/filters.png").width == 6 * (48 + 2) + 2);
  CHECK(exists(folder / "f/grad-cam.png"));
  CHECK_CONTAINS(run_fovea(folder, command).err,
                 "would overwrite features/filters.png, which is an input");
  CHECK_CONTAINS(run_fovea(folder, command + "--out g --layer fc").err, "no set of maps");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
