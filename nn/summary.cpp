#include "nn/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "autograd/trace.h"

namespace fovea {
namespace {

std::vector<TracedOp> trace(Module& model, const Shape& input) {
  const Inference inference(model);
  const Tracer tracer;
  model(Tensor::zeros(input, model.device()));
  return tracer.ops();
}

}  // namespace

Summary summarize(Module& model, const Shape& input) {
  Summary summary{input};
  std::map<uint64_t, int64_t> unlisted_sizes;
  for (const Variable& parameter : model.parameters()) {
    const int64_t size = parameter.value().size();
    (parameter.requires_grad() ? summary.trainable_parameters : summary.frozen_parameters) += size;
    unlisted_sizes[parameter.id()] = size;
  }
  // Consecutive ops of one module make one row.
  for (const TracedOp& op : trace(model, input)) {
    if (summary.layers.empty() || summary.layers.back().name != op.scope().path) {
      summary.layers.push_back(
          {op.scope().path, op.scope().type + std::string(fused_activation(op.description))});
    }
    LayerSummary& layer = summary.layers.back();
    layer.output = op.shape;
    layer.flops += op.description.flops;
    summary.flops += op.description.flops;
    for (const uint64_t id : op.inputs) layer.parameters += std::exchange(unlisted_sizes[id], 0);
  }
  return summary;
}

std::string to_string(const Summary& summary) {
  size_t name_width = 5;
  for (const LayerSummary& layer : summary.layers) {
    name_width = std::max(name_width, layer.name.size());
  }
  const auto row = [&](const auto&... cells) {
    return fmt::format("{1:<{0}}  {2:<21} {3:<19} {4:>11} {5:>15}\n", name_width, cells...);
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
