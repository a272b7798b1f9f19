#include "models/grad_cam.h"

#include "autograd/node.h"
#include "autograd/ops.h"
#include "nn/hooks.h"
#include "nn/inspection/trace.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// While it lives, backward reaches the activations and leaves the parameters alone.
class Explaining {
 public:
  explicit Explaining(Module& network) : mode_(network) {
    for (Variable& parameter : network.parameters()) {
      if (parameter.requires_grad()) learning_.emplace_back(parameter, parameter.grad());
      parameter.set_requires_grad(false);
    }
  }
  ~Explaining() {
    for (auto& [parameter, gradient] : learning_) {
      parameter.set_requires_grad(true);
      parameter.node()->gradient = gradient;
    }
  }

 private:
  EvaluationMode mode_;
  std::vector<std::pair<Variable, Tensor>> learning_;  ///< Each with its gradient so far.
};

/// The outermost layers that give maps, with the shapes of those.
std::vector<std::pair<std::string, Shape>> maps_of(Module& network, const Shape& input) {
  const Inference inference(network);
  const Graph graph = trace(network, {input}).graph;
  std::vector<std::pair<std::string, Shape>> layers;
  std::vector<bool> is_covered{false};
  for (const ModuleCall& call : std::span(graph.calls).subspan(1)) {
    const bool gives_maps =
        call.outputs.size() == 1 && graph.nodes[call.outputs[0]].shape.size() == 4;
    if (gives_maps && !is_covered[call.parent])
      layers.emplace_back(call.path, graph.nodes[call.outputs[0]].shape);
    is_covered.push_back(gives_maps || is_covered[call.parent]);
  }
  return layers;
}

}  // namespace

std::vector<std::string> layers_with_maps(Module& network, const Shape& input) {
  std::vector<std::string> layers;
  for (const auto& [path, shape] : maps_of(network, input)) layers.push_back(path);
  return layers;
}

const Module& last_convolutional_part(Module& network, const Shape& input) {
  const auto is_filter = [](const Variable& parameter) { return parameter.shape().size() == 4; };
  const Module* last = nullptr;
  for (const auto& [path, shape] : maps_of(network, input)) {
    // A 1x1 convolution after the global pooling, as in MobileNetV3, has no picture to show.
    if (last != nullptr && shape[1] * shape[2] == 1) continue;
    if (std::ranges::any_of(network.find(path).parameters(), is_filter)) last = &network.find(path);
  }
  if (last == nullptr) fail("no layer of the network has a convolution and gives maps");
  return *last;
}

Tensor grad_cam(Module& network, const Module& layer, const Tensor& image, int64_t label) {
  Tensor maps;
  Tensor gradient;
  const Explaining explaining(network);
  const Hook hook(
      layer, [&](const Tensor& output) { maps = output; },
      [&](const Tensor& dy) { gradient = dy; });
  const Variable logits = network(Variable(image, /*requires_grad=*/true));
  slice(logits, 1, label, 1).backward();
  if (!gradient || maps.rank() != 4)
    fail("Grad-CAM needs a layer that gives maps, and '{}' does not", layer.name());

  const Variable weights = mean(gradient, {1, 2}, /*keep_axes=*/true);
  return relu(sum(weights * maps, {0, 3})).value().to(Device::Cpu);
}

}  // namespace fovea
