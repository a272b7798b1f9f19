// Transfer learning on a network that is known only by its graph.
#include <algorithm>
#include <cmath>
#include <set>

#include "models/graphs/description.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// The head's first node, and the node of the features that it takes.
struct Cut {
  int node;
  int features;
};

bool has_weights(const GraphNode& node) { return node.is_any<op::Matmul, op::Conv2d>(); }

Cut find_head(const Graph& graph) {
  int last = graph.size() - 1;
  while (last > 0 && !has_weights(graph.nodes[last])) --last;
  const GraphNode& layer = graph.nodes[last];
  const auto* conv = layer.as<op::Conv2d>();
  if (!has_weights(layer) ||
      (conv != nullptr && (graph.input_shape(layer, 1)[1] * graph.input_shape(layer, 1)[2] > 1 ||
                           conv->geometry.groups > 1)))
    fail("it does not end in a dense layer or a 1x1 convolution, so it has no head to replace");

  for (const ModuleCall& part : graph.calls) {
    const bool holds_it = part.parent == 0 && part.first_node <= last && last < part.end_node;
    if (holds_it && part.inputs.size() == 1 && graph.nodes[part.inputs[0]].shape.size() == 2)
      return {part.first_node, part.inputs[0]};
  }
  // Its weights become nodes just before it does.
  while (last > 0 && graph.nodes[last - 1].is_any<op::Leaf>()) --last;
  return {last, layer.inputs.front()};
}

/// The head must see the backbone through the features alone, or a new one would lose a branch.
void check_is_bottleneck(const Graph& graph, const Cut& cut) {
  const auto bypasses = [&](int input) {
    return input != kAbsent && input < cut.node && input != cut.features &&
           !graph.nodes[input].is_any<op::Leaf>();
  };
  bool is_bottleneck = graph.nodes[cut.features].is_op() && graph.outputs.size() == 1 &&
                       graph.outputs[0] >= cut.node;
  for (int node = cut.node; node < graph.size(); ++node)
    is_bottleneck &= std::ranges::none_of(graph.nodes[node].inputs, bypasses);
  if (!is_bottleneck || cut.features >= cut.node)
    fail(
        "its output does not come from one layer on one set of features, so it is unclear what its "
        "head is");
}

/// Of one picture.
Shape output_of(const Graph& graph, size_t output) {
  Shape shape = graph.nodes[graph.outputs[output]].shape;
  shape[0] = 1;
  return shape;
}

void cut_at(Graph& graph, const Cut& cut) {
  graph.nodes.resize(cut.node);
  const auto is_in_head = [&](const ModuleCall& call) { return call.first_node >= cut.node; };
  graph.calls.erase(std::ranges::find_if(graph.calls, is_in_head), graph.calls.end());
  graph.outputs = {cut.features};
  for (ModuleCall& call : graph.calls) {
    if (call.end_node <= cut.node &&
        std::ranges::all_of(call.outputs, [&](int node) { return node < cut.node; }))
      continue;
    call.end_node = std::min(call.end_node, cut.node);
    call.outputs = graph.outputs;
  }
}

/// Returns the shape of the features.
Shape cut_graph(Graph& graph) {
  const Cut cut = find_head(graph);
  check_is_bottleneck(graph, cut);
  cut_at(graph, cut);
  return output_of(graph, 0);
}

/// For each halving of the image, the last map of that size through which everything passes.
std::vector<int> last_map_of_each_scale(const Graph& graph) {
  const auto height = static_cast<double>(graph.nodes[graph.inputs.front()].shape[1]);
  std::vector<int> last_use(graph.nodes.size());
  for (int node = 0; node < graph.size(); ++node) {
    for (const int input : graph.nodes[node].inputs) {
      if (input != kAbsent) last_use[input] = node;
    }
  }
  std::map<int64_t, int> by_scale{{0, graph.inputs.front()}};
  int needed_until = last_use[graph.inputs.front()];  // By some earlier result.
  for (int node = 0; node < graph.size(); ++node) {
    const Shape& shape = graph.nodes[node].shape;
    if (!graph.nodes[node].is_op()) continue;
    const bool is_bypassed = needed_until > node;
    needed_until = std::max(needed_until, last_use[node]);
    if (is_bypassed) continue;
    if (shape.size() != 4 || shape[1] * shape[2] == 1) break;
    const int64_t scale = std::llround(std::log2(height / static_cast<double>(shape[1])));
    if (scale < by_scale.rbegin()->first) break;
    by_scale[scale] = node;
  }
  if (by_scale.size() < 2) fail("it has no smaller maps of its image");
  std::vector<int> maps;
  maps.reserve(by_scale.size());
  for (const auto& [scale, node] : by_scale) maps.push_back(node);
  return maps;
}

/// Drops the slots and parts that neither graph uses any more.
void drop_unused(NetworkDescription& description) {
  std::set<std::string> used;
  for (const Graph* graph : {&description.evaluation, &description.training}) {
    for (const ModuleCall& call : graph->calls) used.insert(call.path);
    for (const GraphNode& node : graph->nodes) {
      if (const auto* leaf = node.as<op::Leaf>()) used.insert(leaf->tensor);
    }
  }
  const std::vector<std::string> paths = description.paths();
  const auto is_in_use = [&](const std::string& path) {
    const auto inside = used.lower_bound(path + ".");
    return used.contains(path) || (inside != used.end() && inside->starts_with(path + "."));
  };
  std::vector<int> new_parts(paths.size(), kAbsent);
  for (size_t i = 0; auto& part : std::exchange(description.parts, {})) {
    if (is_in_use(paths[i])) {
      if (part.parent != kAbsent) part.parent = new_parts[part.parent];
      new_parts[i] = static_cast<int>(description.parts.size());
      description.parts.push_back(part);
    }
    ++i;
  }
  std::vector<int> new_slots;
  for (auto& slot : std::exchange(description.slots, {})) {
    const bool is_kept =
        new_parts[slot.part] != kAbsent &&
        (slot.tied_to != kAbsent || is_in_use(joined_path(paths[slot.part], slot.name)));
    new_slots.push_back(is_kept ? static_cast<int>(description.slots.size()) : kAbsent);
    slot.part = new_parts[slot.part];
    if (slot.tied_to != kAbsent) slot.tied_to = new_slots[slot.tied_to];
    if (is_kept) description.slots.push_back(slot);
  }
}

}  // namespace

std::vector<Shape> expose_feature_maps(NetworkDescription& description) {
  for (Graph* graph : {&description.evaluation, &description.training}) {
    const std::vector<int> maps = last_map_of_each_scale(*graph);
    cut_at(*graph, {maps.back() + 1, maps.back()});
    graph->outputs = graph->calls.front().outputs = maps;
  }
  drop_unused(description);
  std::vector<Shape> shapes(description.evaluation.outputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = output_of(description.evaluation, i);
  return shapes;
}

Shape remove_head(NetworkDescription& description) {
  const auto head_layer = [](const Graph& graph) {
    std::string layer;
    for (const GraphNode& node : graph.nodes) {
      if (has_weights(node)) layer = node.layer;
    }
    return layer;
  };
  const bool is_one_layer = head_layer(description.evaluation) == head_layer(description.training);
  Shape features = cut_graph(description.evaluation);
  if (cut_graph(description.training) != features || !is_one_layer)
    fail(
        "it ends in another layer in training than in evaluation, so it is unclear what its head "
        "is");
  drop_unused(description);
  return features;
}

}  // namespace fovea
