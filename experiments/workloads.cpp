#include "experiments/workloads.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "data/progress.h"
#include "experiments/fit.h"
#include "models/architectures.h"
#include "nn/losses.h"
#include "tensor/emu_memory.h"
#include "tensor/error.h"
#include "tensor/recording.h"

namespace fovea {
namespace {

using Network = std::shared_ptr<Module>;

Shape output_shape(Module& network, const Tensor& images) {
  const NoGrad no_grad;
  return network(images).shape();
}

/// A dry run reads no values, so it spends no memory on them.
Tensor random_images(const Shape& shape, Random& random, Device device) {
  if (device == Device::Emu && emu_memory::is_dry_run()) return Tensor::empty(shape, device);
  return random.normal_tensor(shape).to(device);
}

std::function<void()> inference_step(const Network& network, const Tensor& images) {
  network->set_training(false);
  return [=] {
    const NoGrad no_grad;
    (*network)(images);
  };
}

std::function<void()> classifier_step(const Network& network, const Tensor& images,
                                      const Tensor& labels) {
  return [=, optimizer = adam(network->parameters())]() mutable {
    train_step(*network, optimizer, images, labels);
  };
}

std::function<void()> upscaler_step(const Network& network, const Tensor& images,
                                    const Tensor& targets) {
  return [=, optimizer = adam(network->parameters())]() mutable {
    optimizer.backward(mse_loss((*network)(images), targets));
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

const Workload& find_workload(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Workload& workload : workloads()) {
    if (workload.name == name) return workload;
    names.push_back(workload.name);
  }
  fail("unknown workload '{}': choose from {}", name, fmt::join(names, ", "));
}

std::function<void()> make_step(const Workload& workload, Sequential model, Device device) {
  const auto whole = std::make_shared<Sequential>(std::move(model));
  const std::shared_ptr<Module> network(
      whole, workload.work == Work::InferFeatures ? &whole->part(0) : whole.get());
  network->to(device);
  Random random({0});
  const Tensor images =
      random_images({workload.batch, workload.size.height, workload.size.width, workload.channels},
                    random, device);
  if (workload.work != Work::Train) return inference_step(network, images);

  const Shape output = output_shape(*network, images);
  if (output.size() == 4)
    return upscaler_step(network, images, random_images(output, random, device));
  const Tensor labels = random.uniform_tensor({workload.batch}, 0, static_cast<double>(output[1]));
  return classifier_step(network, images, labels.to(DType::I32).to(device));
}

Timing time_workload(const Workload& workload, Device device, int steps) {
  const Architecture& architecture = *find_architecture(workload.architecture);
  Replayed step(device,
                make_step(workload, architecture.build({architecture.usual_classes}), device));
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
