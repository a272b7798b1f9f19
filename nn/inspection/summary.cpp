#include "nn/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "nn/inspection/trace.h"

namespace fovea {
namespace {

/// A layer's row has its class. The ops that a block runs between its layers have their own names.
std::string row_type(const GraphNode& node, const ModuleCall& call, const std::string& so_far) {
  const std::string op(name_of(node.op));
  if (call.has_parts) return so_far.empty() ? op : so_far + " + " + op;
  const auto* last = node.as<op::Activate>();
  if (so_far.empty() || last == nullptr) return call.type;
  if (last->activation.is_curved()) return call.type + " + " + op;
  constexpr const char* kTitles[] = {"", " + ReLU", " + LeakyReLU", " + PReLU"};
  return call.type + kTitles[static_cast<size_t>(last->activation.kind)];
}

}  // namespace

Summary summarize(Module& model, const Shape& input, const std::vector<Shape>& more_inputs) {
  Summary summary{input};
  std::map<uint64_t, int64_t> unlisted_sizes;
  for (const Variable& parameter : model.parameters()) {
    const int64_t size = parameter.value().size();
    (parameter.requires_grad() ? summary.trainable_parameters : summary.frozen_parameters) += size;
    unlisted_sizes[parameter.id()] = size;
  }
  std::vector<Shape> inputs = more_inputs;
  inputs.insert(inputs.begin(), input);
  const Inference inference(model);
  const Trace traced = trace(model, inputs);
  // Consecutive ops of one module make one row.
  for (const GraphNode& node : traced.graph.nodes) {
    if (!node.is_op()) continue;
    const ModuleCall& call = traced.graph.calls[node.call];
    if (summary.layers.empty() || summary.layers.back().name != call.path)
      summary.layers.push_back({call.path});
    LayerSummary& layer = summary.layers.back();
    layer.type = row_type(node, call, layer.type);
    layer.output = node.shape;
    layer.flops += traced.graph.flops(node);
    summary.flops += traced.graph.flops(node);
    for (const int used : node.inputs) {
      if (used != kAbsent)
        layer.parameters += std::exchange(unlisted_sizes[traced.variables[used].id()], 0);
    }
  }
  return summary;
}

std::string to_string(const Summary& summary) {
  size_t name_width = 5;
  size_t type_width = 21;
  for (const LayerSummary& layer : summary.layers) {
    name_width = std::max(name_width, layer.name.size());
    type_width = std::max(type_width, layer.type.size());
  }
  const auto row = [&](const auto&... cells) {
    return fmt::format("{2:<{0}}  {3:<{1}} {4:<19} {5:>11} {6:>15}\n", name_width, type_width,
                       cells...);
  };
  std::string table = row("Layer", "Type", "Output shape", "Parameters", "FLOPs");
  const std::string rule = std::string(table.size() - 1, '-') + "\n";
  table += rule + row("input", "", to_string(summary.input), "", "");
  for (const LayerSummary& layer : summary.layers) {
    table += row(layer.name, layer.type, to_string(layer.output), with_commas(layer.parameters),
                 layer.flops > 0 ? with_commas(layer.flops) : "");
  }
  table +=
      rule + fmt::format("Trainable parameters: {}\n", with_commas(summary.trainable_parameters));
  if (summary.frozen_parameters > 0) {
    table += fmt::format("Frozen parameters: {}\n", with_commas(summary.frozen_parameters));
  }
  return table + fmt::format("FLOPs of a forward pass (convolutions and dense layers): {}\n",
                             with_commas(summary.flops));
}

std::string with_commas(int64_t number) { return fmt::to_string(fmt::group_digits(number)); }

}  // namespace fovea
