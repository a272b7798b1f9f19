#include "experiments/timing/workloads.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "data/support/progress.h"
#include "experiments/fit.h"
#include "models/model_file.h"
#include "nn/inspection/trace.h"
#include "nn/losses.h"
#include "tensor/error.h"
#include "tensor/memory/emu_memory.h"
#include "tensor/memory/recording.h"

namespace fovea {
namespace {

using SharedModule = std::shared_ptr<Module>;

/// A dry run reads no values, so it spends no memory on them.
Tensor random_images(const Shape& shape, Random& random, Device device) {
  if (device == Device::Emu && emu_memory::is_dry_run()) return Tensor::empty(shape, device);
  return random.normal_tensor(shape).to(device);
}

std::function<void()> inference_step(const SharedModule& network, const Variables& inputs) {
  network->set_training(false);
  return [=] {
    const NoGrad no_grad;
    network->call(inputs);
  };
}

std::function<void()> classifier_step(const SharedModule& network, const Tensor& images,
                                      const Tensor& labels) {
  return [=, optimizer = adam(network->parameters())]() mutable {
    train_step(*network, optimizer, images, labels);
  };
}

/// Each output has a target, and the loss is their squared errors.
std::function<void()> regression_step(const SharedModule& network, const Variables& inputs,
                                      const Variables& targets) {
  const auto loss = [=] {
    const Variables outputs = network->call(inputs);
    Variable total = mse_loss(outputs[0], targets[0]);
    for (size_t i = 1; i < outputs.size(); ++i) total = total + mse_loss(outputs[i], targets[i]);
    return total;
  };
  return [=, optimizer = adam(network->parameters())]() mutable {
    optimizer.backward(loss());
    optimizer.step();
  };
}

}  // namespace

std::span<const Workload> workloads() {
  static constexpr std::array kAll{
      Workload{"train-cnn18", "cnn18", 32, 32},
      Workload{"train-dog-cnn", "dog-cnn", 20, 224},
      Workload{"train-resnet18", "resnet18", 16, 224},
      Workload{"train-resnet34", "resnet34", 16, 224},
      Workload{"train-resnet50", "resnet50", 16, 224},
      Workload{"train-srresnet", "srresnet", 16, 24},
      Workload{"infer-resnet50", "resnet50", 1, 224, Work::Infer},
      Workload{"infer-vgg19", "vgg19", 8, 224, Work::InferFeatures},
      Workload{"infer-srresnet", "srresnet", 1, 128, Work::Infer},
  };
  return kAll;
}

bool is_workload_name(std::string_view name) {
  return name.starts_with("train-") || name.starts_with("infer-");
}

Workload find_workload(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Workload& workload : workloads()) {
    if (workload.name == name) return workload;
    names.push_back(workload.name);
  }
  const std::string_view model = name.substr(name.find('-') + 1);
  const Architecture* architecture = find_architecture(model);
  if (!is_workload_name(name) || (architecture == nullptr && !exists(Path(model)))) {
    fail(
        "unknown workload '{}': choose from {}, or put train- or infer- before an architecture or "
        "a model's file",
        name, fmt::join(names, ", "));
  }
  const bool trains = name.starts_with("train-");
  return {name, model, trains ? 16 : 1, architecture != nullptr ? architecture->usual_size : 1,
          trains ? Work::Train : Work::Infer};
}

std::function<void()> make_step(const Workload& workload, std::shared_ptr<Module> model,
                                Device device, std::vector<Shape> inputs) {
  Module* const timed =
      workload.work == Work::InferFeatures ? model->parts().front().get() : model.get();
  const SharedModule network(std::move(model), timed);
  network->to(device);
  if (inputs.empty()) inputs = {{1, workload.size.height, workload.size.width, workload.channels}};
  Random random({0});
  Variables data;
  for (Shape& shape : inputs) {
    shape[0] = workload.batch;
    data.emplace_back(random_images(shape, random, device));
  }
  if (workload.work != Work::Train) return inference_step(network, data);

  const Graph graph = trace(*network, inputs).graph;
  const Shape& output = graph.nodes[graph.outputs.front()].shape;
  if (inputs.size() == 1 && graph.outputs.size() == 1 && output.size() == 2) {
    const Tensor labels = random.uniform_tensor({output[0]}, 0, static_cast<double>(output[1]));
    return classifier_step(network, data.front().value(), labels.to(DType::I32).to(device));
  }
  Variables targets;
  for (const int node : graph.outputs)
    targets.emplace_back(random_images(graph.nodes[node].shape, random, device));
  return regression_step(network, data, targets);
}

Timing time_workload(const Workload& workload, Device device, int steps,
                     std::optional<Size2> size) {
  LoadedNetwork network;
  if (const Architecture* named = find_architecture(workload.architecture)) {
    network.module = std::make_unique<Sequential>(named->build({named->usual_classes}));
  } else {
    network = load_network(workload.architecture);
  }
  if (network.inputs.empty())
    network.inputs = {{1, workload.size.height, workload.size.width, workload.channels}};
  for (Shape& input : network.inputs) {
    if (size && input.size() == 4) input = {1, size->height, size->width, input[3]};
  }
  Replayed step(device, make_step(workload, std::move(network.module), device, network.inputs));
  std::vector<double> times;
  for (int i = -kWarmUpSteps; i < steps; ++i) {
    const Stopwatch stopwatch;
    step();
    synchronize(device);
    if (i >= 0) times.push_back(1000 * stopwatch.seconds());
  }
  std::ranges::sort(times);
  return {(times[(steps - 1) / 2] + times[steps / 2]) / 2, times.front()};
}

}  // namespace fovea
