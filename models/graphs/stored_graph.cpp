#include "models/graphs/stored_graph.h"

#include "models/graphs/graph_json.h"
#include "models/graphs/graph_module.h"
#include "nn/init.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr const char* kGraphKey = "fovea.graph";
constexpr const char* kNoGraphKey = "fovea.no_graph";

TensorFile with_graph(TensorFile contents, const NetworkDescription& description, Verify verify) {
  contents.metadata[kGraphKey] = to_json_text(description);
  for (const auto& [name, constant] : description.constants)
    contents.tensors[name] = constant.to(Device::Cpu);
  if (verify == Verify::AsSequential) build_sequential(stored_graph(contents), contents.tensors);
  if (verify == Verify::AsModule) build_network(stored_graph(contents), contents.tensors);
  return contents;
}

}  // namespace

void store_graph(TensorFile& contents, const Module& network, const std::vector<Shape>& inputs,
                 GraphMemo& memo, Verify verify) {
  const Random draws = module_random();
  try {
    if (memo.obstacle.empty()) {
      // Tracing changes the network's mode, and then changes it back.
      const NetworkDescription now =
          describe_network(const_cast<Module&>(network), inputs, memo.description.get());
      contents = with_graph(contents, now, verify);
      memo.description = std::make_shared<NetworkDescription>(now);
    }
  } catch (const Error& error) {
    memo.obstacle = error.what();
    if (memo.description)
      warn(
          "the network can no longer be written down as a graph, so its file will hold only "
          "weights: {}",
          memo.obstacle);
  }
  module_random() = draws;  // Saving must not change the weights of a module that is built later.
  if (!memo.obstacle.empty()) contents.metadata[kNoGraphKey] = memo.obstacle;
}

NetworkDescription stored_graph(const TensorFile& contents) {
  const auto& metadata = contents.metadata;
  if (!metadata.contains(kGraphKey)) {
    fail(
        "it has no graph, so only the program that defines its network can load it, with "
        "load_weights(){}",
        metadata.contains(kNoGraphKey) ? ": " + metadata.at(kNoGraphKey) : "");
  }
  NetworkDescription description = parse_description(metadata.at(kGraphKey));
  for (const auto& [name, tensor] : contents.tensors) {
    if (name.starts_with(kConstantPrefix)) description.constants[name] = tensor;
  }
  if (contents.tensors.size() > description.slots.size() + description.constants.size())
    fail("it has tensors that its graph does not list");
  return description;
}

NamedTensors stored_weights(const TensorFile& contents) {
  NamedTensors weights = contents.tensors;
  std::erase_if(weights,
                [](const auto& entry) { return entry.first.starts_with(kConstantPrefix); });
  return weights;
}

}  // namespace fovea
