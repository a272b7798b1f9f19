// Usage: fovea_export_all FOLDER NAME. Exports an architecture with seeded weights, or `own` and
// `modern` for two networks that have every op. Beside the file it saves inputs of other sizes, and
// Fovea's outputs. A NAME that ends in .onnx is imported, run on FOLDER/inputs.safetensors, and
// exported again.
#include "autograd/node.h"
#include "kernels/copy/copy.h"
#include "models/onnx.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
#include "tensor/error.h"

using namespace fovea;

namespace {

struct EveryOp : Module {
  Variable forward(const Variable& x) override {
    Variable y = norm(conv(x), /*residual=*/slope(x));
    y = concatenate({avg_pool(y, {3, 2, 1}), max_pool(y, {3, 2, 1})}, -1);
    y = pixel_shuffle(slice(y, 1, 1, y.dim(1) - 2), 2) * offset;
    y = tanh(y) - sigmoid(mean(y, {1, 2}, true)) / (1 + exp(-abs(y)));
    y = record({"sine"}, {y}, sine(y.value()), nullptr) + softmax(y) + min(y, {3}, true);
    const Variable rows = sequence_norm(reshape(permute(y, {0, 2, 1, 3}), {y.dim(0), -1, 2}));
    const Variable row = concatenate({global_max_pool(y) + flatten(adaptive_avg_pool(y, 1)),
                                      mean(rows, {1}), mean(sum(y, {2}), {1})},
                                     1);
    const Variable positive = sqrt(softplus(clamp(row, -2, 2)));
    return log_softmax(matmul(leaky_relu(head(log(square(positive) + 1)), 0.3F), mixer));
  }

  static Tensor sine(const Tensor& x) {
    Tensor y = x.clone();
    for (float& value : y.mutable_values()) value = std::sin(value);
    return y;
  }

  Conv2d& conv =
      add_module("conv", Conv2d(4, 4, {3, 1}, {.padding = {2, 0}, .dilation = 2, .groups = 2}));
  BatchNorm& norm = add_module("norm", BatchNorm(4, Activation::leaky_relu(0.1F)));
  PRelu& slope = add_module("slope", PRelu(4));
  BatchNorm& sequence_norm = add_module("sequence_norm", BatchNorm(2));
  Sequential& head = add_module("head", Sequential(Dense(6, 5), BatchNorm(5), Dropout(0.5F)));
  Variable offset = add_parameter("offset", Tensor::from<float>({0.5F, -2}, {2}));
  Variable mixer = Random({2}).normal_tensor({5, 3});
};

struct ModernOps : Module {
  Variable forward(const Variable& x) override {
    Variable y = groups(silu(up(pad(x, {1, 0}, {0, 2}, Edge::Reflect))));
    y = gelu(pixels(y)) + mish(y) * hardsigmoid(y) - relu6(4 * y) + hardswish(y);
    y = pixel_unshuffle(upsample(y, 2, Interpolation::Bilinear), 2);
    y = avg_pool(y, {3, 2, 1, true, false}) + max_pool(pad(y, 1, 1, Edge::Repeat), {3, 2, 0, true});
    y = interpolate(pad(upsample(y, {2, 3}), 1, 0, Edge::Constant, 2), {5, 4},
                    Interpolation::BilinearAligned);
    y = where(compare(y, Relation::Greater, mean(y, {3}, true)), y,
              y * compare(y, Relation::NotEqual, 0.5F) / 2);
    y = index_select(y - gather(y, 3, argmax(y, 3, true)), 3, order);
    const Variable rows = reshape(mixer(y), {0, -1, 2});
    return matmul(permute(rows, {0, 2, 1}), rows);
  }

  ConvTranspose2d& up = add_module(
      "up",
      ConvTranspose2d(4, 6, 3, {.stride = 2, .padding = 1, .output_padding = {1, 0}, .groups = 2}));
  GroupNorm& groups = add_module("groups", GroupNorm(2, 6));
  LayerNorm& pixels = add_module("pixels", LayerNorm(6));
  Dense& mixer = add_module("mixer", Dense(3, 4));
  Variable order = Tensor::from<int32_t>({5, -1, 0}, {3});
};

/// With fresh statistics, the signal would die out in a deep network of narrow layers.
void measure_statistics(Module& network, const Shape& shape) {
  constexpr int kSteps = 40;
  const NoGrad no_grad;
  const Tensor x = Random({4}).uniform_tensor(shape, 0, 1);
  for (int step = 0; step < kSteps; ++step) network(x);
}

/// Fresh batchnorms and PReLUs are all alike, which would hide a mix-up of their tensors.
void vary_vectors(Module& network) {
  Random random({3});
  for (auto& [name, tensor] : network.live_tensors()) {
    if (tensor.rank() != 1) continue;
    for (float& value : tensor.mutable_values())
      value = value * static_cast<float>(random.uniform(0.6, 1)) +
              static_cast<float>(random.uniform(0, 0.1));
  }
}

Tensor channels_first(const Tensor& x) {
  return x.rank() == 4 ? kernels::permute(x, {0, 3, 1, 2}) : x;
}

void import_one(const Path& folder, const Path& file) {
  const NamedTensors given = load_safetensors(folder / "inputs.safetensors").tensors;
  const Tensor x = given.at("channels_last");
  const LoadedNetwork network = import_onnx(file, Size2(x.dim(1), x.dim(2)));
  const Inference inference(*network.module);
  const Graph graph = trace(*network.module, network.inputs).graph;
  const auto permutes = std::ranges::count_if(graph.nodes, &GraphNode::is_any<op::Permute>);
  save_safetensors(folder / "cases.safetensors",
                   {{{"output", channels_first((*network.module)(x).value().to(DType::F32))},
                     {"permutes", Tensor::full({}, static_cast<double>(permutes))}}});
  export_onnx(folder / "again.onnx", *network.module, network.inputs.front());
}

void save_cases(const Path& file, Module& network, const std::vector<Shape>& shapes) {
  const Inference inference(network);
  NamedTensors cases;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Tensor x = Random({i}).uniform_tensor(shapes[i], 0, 1);
    cases[fmt::format("input{}", i)] = channels_first(x);
    cases[fmt::format("output{}", i)] = channels_first(network(x).value());
  }
  save_safetensors(file, {cases, {}});
}

void export_one(const Path& folder, const std::string& name) {
  const Path file = folder / "model.onnx";
  const Path cases = folder / "cases.safetensors";
  const Architecture* architecture = find_architecture(name);
  const auto export_own = [&](Module&& network) {
    vary_vectors(network);
    export_onnx(file, network, {1, 8, 8, 4}, {.has_free_size = true, .own_ops = {{"sine", "Sin"}}});
    save_cases(cases, network, {{1, 8, 8, 4}, {3, 11, 7, 4}});
  };
  if (is_onnx_file(name)) {
    import_one(folder, name);
  } else if (architecture == nullptr) {
    name == "own" ? export_own(EveryOp()) : export_own(ModernOps());
  } else if (architecture->is_classifier()) {
    // At 288 pixels, the windows of VGG's adaptive pooling overlap.
    Classifier model(*architecture, {"a", "b", "c"},
                     {.size = name == "vgg19" ? 288 : architecture->usual_size},
                     name == "resnet34" ? Head::Transfer : Head::Linear);
    vary_vectors(model.network);
    if (name.starts_with("mobile") || name.starts_with("efficient") ||
        name.find("ception") != std::string::npos)
      measure_statistics(model.network, {2, 96, 96, 3});
    export_onnx(file, model);
    save_cases(cases, model.network,
               {model.preprocessing.batch_shape(1), model.preprocessing.batch_shape(3)});
  } else {
    Upscaler model{architecture, 4, architecture->build({})};
    vary_vectors(model.network);
    export_onnx(file, model);
    save_cases(cases, model.network, {{1, 24, 24, 3}, {3, 17, 30, 3}});
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) fail("usage: fovea_export_all FOLDER NAME");
  export_one(argv[1], argv[2]);
} catch (const std::exception& error) {
  print_problem("error", error.what());
  return 1;
}
