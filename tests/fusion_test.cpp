// Fusion must never change what a program computes, and must not depend on how it is written.
#include "autograd/graph.h"
#include "kernels/dispatch.h"
#include "kernels/runtime/layer_scope.h"
#include "models/architectures.h"
#include "nn/dot.h"
#include "nn/hooks.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
#include "tensor/memory/recording.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("fusion");

using In = const Variable&;
using Names = std::vector<std::string>;

/// The ops that `work` launches, each as "LAYER: OP" if it ran in a layer.
Names launches_of(const std::function<void()>& work) {
  Names names;
  kernels::launch_hook() = [&](const kernels::VariantId& id, kernels::Cost,
                               const std::function<void()>& launch) {
    const std::string& layer = kernels::LayerScope::path();
    names.push_back(layer.empty() ? std::string(id.op) : fmt::format("{}: {}", layer, id.op));
    launch();
  };
  work();
  kernels::launch_hook() = nullptr;
  return names;
}

Names warm_inference_launches(Module& network, const Tensor& x) {
  const Inference inference(network);
  network(x);
  return launches_of([&] { network(x); });
}

struct Unfused {
  Unfused() { set_fusion(false); }
  ~Unfused() { set_fusion(true); }
};

void check_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  REQUIRE(static_cast<bool>(actual) == static_cast<bool>(expected));
  if (!actual) return;
  const std::vector<double> values = expected.to_vector<double>();
  double largest = 1;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  CHECK(near(actual, values, tolerance * largest));
}

/// Draws its layers, and then draws the same series of ops in every call, from one seed.
class RandomProgram : public Module {
 public:
  explicit RandomProgram(uint64_t seed) : seed_(seed) {
    seed_modules(seed);
    Random random({seed, 1});
    for (int i = 0; i < 3; ++i) {
      const int64_t window = random.pick({1, 3});
      convs_.push_back(
          &add_module(fmt::format("conv{}", i),
                      Conv2d(4, 4, window, {.padding = window / 2, .bias = random.coin()})));
      norms_.push_back(&add_module(fmt::format("norm{}", i), BatchNorm(4)));
      slopes_.push_back(&add_module(fmt::format("prelu{}", i), PRelu(random.pick({1, 1, 4}))));
    }
    for (auto& [name, tensor] : live_tensors()) {
      if (tensor.rank() == 1)
        tensor.copy_from(
            random.uniform_tensor(tensor.shape(), name.ends_with("var") ? 0.5 : -1, 1.5));
    }
    for (const auto& part : parts()) {
      if (random.integer(0, 4) == 0) part->freeze();
    }
  }

  Variables kept;  ///< Results from the middle, which the program holds on to.

 protected:
  Variable forward(const Variable& x) override {
    Random random({seed_, 2});
    kept.clear();
    Variables skips{x};
    Variable y = x;
    for (int step = 0; step < 16; ++step) {
      y = one_step(y, skips[random.integer(0, std::ssize(skips) - 1)], random);
      if (random.integer(0, 4) == 0) skips.push_back(y);
      if (random.integer(0, 11) == 0) kept.push_back(y);
    }
    return y + x;
  }

 private:
  Variable one_step(const Variable& y, const Variable& skip, Random& random) {
    const int64_t which = random.integer(0, 2);
    switch (random.integer(0, 21)) {
      case 0:
      case 1:
      case 2: return (*convs_[which])(y);
      case 3:
      case 4: return (*norms_[which])((*convs_[which])(y));
      case 5: return (*norms_[which])(y);
      case 6:
      case 7: return random.coin() ? y + skip : skip + y;
      case 8:
      case 9: return leaky_relu(y, random.pick({0.0F, 0.0F, 0.2F, -0.5F}));
      case 16:
        return activate(random.coin() ? y : (*norms_[which])((*convs_[which])(y)),
                        Activation::of(static_cast<Curve>(random.integer(0, kCurves - 1))));
      case 18: {
        const Variable z = (*convs_[which])(y);
        const float slope = random.pick({0.0F, 0.0F, 0.2F, -0.5F, 1.0F});
        return upsample(
            random.coin() ? max_pool(leaky_relu(z, slope)) : leaky_relu(max_pool(z), slope), 2);
      }
      case 19: return upsample(gelu((*norms_[which])(max_pool((*convs_[which])(y)))), 2);
      case 20: return upsample(max_pool((*convs_[which])(y)) + avg_pool(skip), 2);
      case 21: {
        const Variable z = (*norms_[which])(y);
        return (*convs_[which])(random.coin() ? relu(z) : (*slopes_[which])(z));
      }
      case 10: return (*slopes_[which])(y);
      case 11: return max_pool(relu((*convs_[which])(y)), {.window = 3, .stride = 1, .padding = 1});
      case 12:
        return avg_pool(prelu(pixel_shuffle(y, 2), slice(slopes_[which]->weight, 0, 0, 1))) * skip;
      case 13:
        return y + mean(skip, {1, 2}, /*keep_axes=*/true) + norms_[which]->tensors.running_mean;
      case 14: return y + y.detach() + y;
      case 15: return mean(y).item() > 0.123 ? relu(y) : tanh(y);
      default: {
        const Variable constant = [&] {
          const NoGrad no_grad;
          return (*convs_[which])(y);
        }();
        return relu(constant + y);
      }
    }
  }

  uint64_t seed_;
  std::vector<Conv2d*> convs_;
  std::vector<BatchNorm*> norms_;
  std::vector<PRelu*> slopes_;
};

/// The outputs, gradients and buffers of a training pass, and then the outputs of inference.
std::vector<Tensor> results_of_program(uint64_t seed, Device device, DType dtype) {
  RandomProgram program(seed);
  program.to(dtype);
  program.to(device);
  Random random({seed, 3});
  const auto draw = [&] { return random.normal_tensor({2, 4, 4, 4}).to(dtype).to(device); };
  const Variable x(draw(), /*requires_grad=*/true);
  const Variable y = program(x);
  std::vector<Tensor> results{y.value()};
  for (const Variable& kept : program.kept) results.push_back(kept.value());
  y.backward(draw());
  results.push_back(x.grad());
  for (const Variable& parameter : program.parameters()) results.push_back(parameter.grad());
  for (const auto& [name, tensor] : program.live_tensors()) results.push_back(tensor);
  const Inference inference(program);
  results.push_back(program(x).value());
  return results;
}

/// Those of batchnorm's and the activations' own kernels, which fusion is there to save.
size_t count_epilogues(const Names& launches) {
  return std::ranges::count_if(launches, [](const std::string& launch) {
    return contains(launch, "batchnorm_forward") || contains(launch, "unary_backward");
  });
}

void compare_programs(uint64_t count, Device device, DType dtype, double tolerance) {
  size_t fused_epilogues = 0;
  size_t plain_epilogues = 0;
  for (uint64_t seed = 0; seed < count; ++seed) {
    INFO("seed ", seed, " on ", to_string(device));
    std::vector<Tensor> fused;
    std::vector<Tensor> plain;
    fused_epilogues +=
        count_epilogues(launches_of([&] { fused = results_of_program(seed, device, dtype); }));
    const Unfused unfused;
    plain_epilogues +=
        count_epilogues(launches_of([&] { plain = results_of_program(seed, device, dtype); }));
    REQUIRE(fused.size() == plain.size());
    for (size_t i = 0; i < fused.size(); ++i) check_close(fused[i], plain[i], tolerance);
  }
  if (dtype == DType::F32) CHECK(fused_epilogues < plain_epilogues);  // F64 launches no kernels.
}

TEST_CASE("random programs give the same fused and unfused, gradients and statistics included") {
  compare_programs(300, Device::Cpu, DType::F64, 1e-9);
  for (const Device device : devices()) {
    compare_programs(device == Device::Emu ? 8 : 100, device, DType::F32, 1e-3);
  }
}

struct PlainBlock : Module {
  Variable forward(const Variable& x) override { return relu(norm(conv(x)) + x); }

  Conv2d& conv = add_module("conv", Conv2d(2, 2, 1));
  BatchNorm& norm = add_module("norm", BatchNorm(2));
};

TEST_CASE("a plain forward and a Sequential launch fused kernels") {
  const Tensor x = Random({1}).normal_tensor({2, 3, 3, 2});
  PlainBlock block;
  Names training = launches_of([&] { block(x); });
  std::erase(training, "conv: batchnorm_statistics");  // Some variants measure in a second launch.
  CHECK(training == Names{"conv: conv_forward", "norm: batchnorm_forward"});
  CHECK(warm_inference_launches(block, x) == Names{"conv: conv_forward"});

  Sequential layers(Conv2d(2, 8, 1), BatchNorm(8), Relu(), Conv2d(8, 8, 1), PixelShuffle(2),
                    PRelu(), Conv2d(2, 2, 1), PRelu());
  CHECK(warm_inference_launches(layers, x) ==
        Names{"0: conv_forward", "3: conv_forward", "4: pixel_shuffle", "6: conv_forward"});
}

TEST_CASE("on the CPU, a convolution does the batchnorm before it and the max-pool after it") {
  const auto training_step = [](Sequential network) {
    const Variable x(Random({1}).normal_tensor({2, 12, 12, 16}), /*requires_grad=*/true);
    const Variable y = network(x);
    const Tensor dy = Tensor::full(y.shape(), 1);
    Names names = launches_of([&] { network(x).backward(dy); });
    std::erase_if(names, [](const std::string& name) { return name.ends_with("copy"); });
    return names;
  };
  for (const int64_t window : {1, 3}) {
    const ConvOptions same{.padding = window / 2, .bias = false};
    CHECK(training_step(Sequential(Conv2d(16, 16, window, same), BatchNorm(16), Relu(),
                                   Conv2d(16, 16, window, same))) ==
          Names{"0: conv_forward", "3: conv_forward", "3: conv_weight_gradient",
                "3: conv_data_gradient", "1: batchnorm_backward", "0: conv_weight_gradient",
                "0: conv_data_gradient"});
  }
  CHECK(training_step(Sequential(Conv2d(16, 8, 2), Relu(), MaxPool())) ==
        Names{"0: conv_forward", "0: conv_weight_gradient", "0: conv_data_gradient"});
}

TEST_CASE("layers that are large enough for Winograd give the same fused and unfused") {
  const auto results = [] {
    seed_modules(1);
    const ConvOptions same{.padding = 1};
    Sequential network(Conv2d(8, 24, 3, same), BatchNorm(24), Relu(), Conv2d(24, 40, 3, same),
                       Relu(), MaxPool(), BatchNorm(40), PRelu(), Conv2d(40, 16, 3, same),
                       MaxPool(), BatchNorm(16));
    Random random({2});
    const Variable x(random.normal_tensor({3, 19, 22, 8}), /*requires_grad=*/true);
    const Variable y = network(x);
    y.backward(random.normal_tensor(y.shape()));
    std::vector<Tensor> all{y.value(), x.grad()};
    for (const Variable& parameter : network.parameters()) all.push_back(parameter.grad());
    const Inference inference(network);
    all.push_back(network(x).value());
    return all;
  };
  const std::vector<Tensor> fused = results();
  const Unfused unfused;
  const std::vector<Tensor> plain = results();
  for (size_t i = 0; i < fused.size(); ++i) check_close(fused[i], plain[i], 1e-4);
}

TEST_CASE("ResNet and SRResNet launch one kernel for each convolution in inference") {
  for (const auto& [name, convolutions, others] :
       {std::tuple("resnet18", 20, 3), {"srresnet", 37, 2}}) {
    Sequential network = find_architecture(name)->build({});
    const Names launches = warm_inference_launches(network, Tensor::zeros({1, 16, 16, 3}));
    const auto is_convolution = [](const std::string& launch) {
      return launch.ends_with("conv_forward");
    };
    CHECK(std::ranges::count_if(launches, is_convolution) == convolutions);
    CHECK(std::ssize(launches) <= convolutions + others);
  }
}

TEST_CASE("a hook unfuses only what it looks at") {
  Sequential network{PlainBlock(), PlainBlock(), PlainBlock()};
  const Tensor x = Random({1}).normal_tensor({2, 3, 3, 2});
  Tensor seen;
  const auto launches_under_hook = [&](const char* path) {
    const Hook hook(network.find(path), [&](const Tensor& y) { seen = y; });
    return warm_inference_launches(network, x);
  };
  CHECK(launches_under_hook("1") == warm_inference_launches(network, x));
  CHECK(launches_under_hook("1.conv") == Names{"0.conv: conv_forward", "1.conv: conv_forward",
                                               "1.norm: batchnorm_forward",
                                               "2.conv: conv_forward"});
  const Inference inference(network);
  check_close(seen, network.find("1.conv")(network.part(0)(x)).value(), 1e-6);
}

struct Restless : Module {
  Variable forward(const Variable& x) override {
    Variable y = relu(norm(conv(x))) * scale;
    if (random.coin()) y = y + conv(y);
    if (mean(y).item() > 1) y = -y;
    // The op before must see the old value, and the op after the new one.
    y = y + offset;
    offset.mutable_values()[0] += 1;
    y = y * offset;
    Tensor noise = Tensor::empty({2});
    const std::span<float> refilled = noise.mutable_values();
    for (int round = 0; round < 2; ++round) {
      for (float& value : refilled) value = static_cast<float>(random.uniform());
      y = conv(y) + noise;
    }
    if (last) y = y + last;
    last = y.detach();
    scale += 0.5F;
    return y;
  }

  Conv2d& conv = add_module("conv", Conv2d(2, 2, 1));
  BatchNorm& norm = add_module("norm", BatchNorm(2));
  Random random{5};
  float scale = 1;
  Tensor offset = Tensor::zeros({1});
  Variable last;
};

TEST_CASE(
    "a forward that branches, draws numbers and changes its members gives the unfused result") {
  const auto outputs = [] {
    seed_modules(3);
    Restless network;
    std::vector<Tensor> all;
    for (uint64_t step = 0; step < 8; ++step) {
      network.set_training(step % 3 != 2);
      all.push_back(network(Random({step}).normal_tensor({2, 3, 3, 2})).value());
    }
    return all;
  };
  const std::vector<Tensor> fused = outputs();
  const Unfused unfused;
  const std::vector<Tensor> plain = outputs();
  for (size_t i = 0; i < fused.size(); ++i) check_close(fused[i], plain[i], 1e-5);
}

TEST_CASE("a forward may catch a shape error, and an error leaves nothing pending") {
  Lambda forgiving([](In x) {
    const Variable y = relu(x);
    CHECK_FAILS(matmul(y, y), "do not match");
    return y + 1;
  });
  CHECK(near(forgiving(Tensor::from<float>({-1, 2}, {1, 2})).value(), {1, 3}));
  Variable stranded;
  Lambda failing([&](In x) { return matmul(stranded = relu(x), x); });
  CHECK_FAILS(failing(Tensor::zeros({1, 2})), "do not match");
  CHECK_FAILS(stranded.value(), "the forward pass that made it failed");
  CHECK(near(forgiving(Tensor::zeros({1, 2})).value(), {1, 1}));
}

TEST_CASE("a shape error names the layer, and notices channels that come first") {
  Sequential network;
  network.add("stage", Sequential(PlainBlock(), Conv2d(5, 2, 1)));
  for (const bool fused : {false, true}) {
    set_fusion(fused);
    CHECK_FAILS(network(Tensor::zeros({2, 4, 4, 2})), "in layer stage.1: conv2d: the weights");
    CHECK_FAILS(network(Tensor::zeros({2, 2, 4, 4})), "in layer stage.0.conv: conv2d: the weights");
    CHECK_FAILS(network(Tensor::zeros({2, 2, 4, 4})), "looks channels-first");
    CHECK_FAILS(network.find("stage.0.norm")(Tensor::zeros({2, 2, 4, 4})), "looks channels-first");
  }
}

TEST_CASE("a replay refuses folded weights that have gone stale") {
  PlainBlock block;
  block.to(Device::Emu);
  const Inference inference(block);
  const Tensor x = Tensor::zeros({1, 2, 2, 2}, Device::Emu);
  Replayed step(Device::Emu, [&] { block(x); });
  for (int i = 0; i < 3; ++i) step();
  Tensor(block.norm.tensors.running_mean.value()).copy_from(Tensor::full({2}, 1));
  CHECK_FAILS(step(), "record it again");
}

TEST_CASE(
    "a trace has typed nodes and launches nothing, and a drawing shows both sides of the rules") {
  PlainBlock block;
  Graph graph;
  CHECK(launches_of([&] { graph = trace(block, {{2, 8, 8, 2}}).graph; }).empty());
  const GraphNode& conv = *std::ranges::find_if(graph.nodes, &GraphNode::is_op);
  CHECK(conv.as<op::Conv2d>()->geometry.stride == 1);
  CHECK(conv.inputs[op::Conv2d::X] == graph.inputs.front());
  CHECK(graph.calls[conv.call].path == "conv");
  CHECK(graph.flops(conv) == 2 * 128 * 2 * 2);

  CHECK(draw_graph(block, {2, 8, 8, 2}).ops == 4);
  const GraphDrawing fused = draw_graph(block, {2, 8, 8, 2}, {}, {.is_fused = true});
  CHECK(fused.ops == 2);
  CHECK_CONTAINS(fused.dot, "conv2d + statistics: conv");
  CHECK_CONTAINS(fused.dot, "batch_norm + add + relu: norm");
}

TEST_CASE("a layer that is built with PReLU learns its slope") {
  BatchNorm norm(2, Activation::prelu());
  const Variable x = Tensor::from<float>({1, 1, -1, -1}, {2, 2});
  const Variable y = norm(x);
  CHECK(near(y.value(), {1, 1, -0.25, -0.25}, 1e-4));
  sum(y).backward();
  CHECK(norm.named_parameters().back().name == "slope");
  CHECK(near(norm.parameters().back().grad(), {-2}, 1e-4));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
