// Usage: fovea_export_all FOLDER NAME. Exports an architecture with seeded weights, or `own` for a
// network that has every op. Beside the file it saves inputs of other sizes, and Fovea's outputs.
#include "autograd/node.h"
#include "kernels/copy/copy.h"
#include "models/onnx.h"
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

void save_cases(const Path& file, Module& network, const std::vector<Shape>& shapes) {
  const auto channels_first = [](const Tensor& x) {
    return x.rank() == 4 ? kernels::permute(x, {0, 3, 1, 2}) : x;
  };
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
  if (architecture == nullptr) {
    EveryOp network;
    vary_vectors(network);
    export_onnx(file, network, {1, 8, 8, 4}, {.has_free_size = true, .own_ops = {{"sine", "Sin"}}});
    save_cases(cases, network, {{1, 8, 8, 4}, {3, 11, 7, 4}});
  } else if (architecture->is_classifier()) {
    // At 288 pixels, the windows of VGG's adaptive pooling overlap.
    Classifier model(*architecture, {"a", "b", "c"},
                     {.size = name == "vgg19" ? 288 : architecture->usual_size},
                     name == "resnet34" ? Head::Transfer : Head::Linear);
    vary_vectors(model.network);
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
