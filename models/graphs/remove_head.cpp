// Transfer learning on a network that is known only by its graph.
#include <algorithm>
#include <set>

#include "models/graphs/description.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// The first call that belongs to the head, the head's first node, and the node of the features.
struct Cut {
  int call;
  int node;
  int features;
};

Cut find_head(const Graph& graph) {
  const auto is_last_part = [&](const ModuleCall& call) {
    return call.parent == 0 && call.end_node == graph.size() && call.first_node < call.end_node;
  };
  const auto part = std::ranges::find_if(graph.calls, is_last_part);
  if (part != graph.calls.end() && graph.nodes[part->inputs.front()].shape.size() == 2) {
    const bool learns = std::any_of(graph.nodes.begin() + part->first_node, graph.nodes.end(),
                                    [](const GraphNode& node) { return node.as<op::Matmul>(); });
    if (learns)
      return {static_cast<int>(part - graph.calls.begin()), part->first_node, part->inputs.front()};
  }
  for (int node = graph.size() - 1; node >= 0 && graph.nodes[node].shape.size() != 4; --node) {
    if (graph.nodes[node].as<op::Matmul>() == nullptr) continue;
    const int features = graph.nodes[node].inputs[op::Matmul::Left];
    // Its weights become nodes just before it does.
    while (graph.nodes[node - 1].as<op::Leaf>() != nullptr) --node;
    const auto is_after = [&](const ModuleCall& call) { return call.first_node >= node; };
    return {static_cast<int>(std::ranges::find_if(graph.calls, is_after) - graph.calls.begin()),
            node, features};
  }
  fail("it does not end in a dense layer, so it has no head that another could replace");
}

void cut_graph(Graph& graph) {
  const Cut cut = find_head(graph);
  graph.nodes.resize(cut.node);
  graph.calls.resize(cut.call);
  graph.outputs = {cut.features};
  for (ModuleCall& call : graph.calls) {
    if (call.end_node <= cut.node) continue;
    call.end_node = cut.node;
    call.outputs = graph.outputs;
  }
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

int64_t remove_head(NetworkDescription& description) {
  cut_graph(description.evaluation);
  cut_graph(description.training);
  drop_unused(description);
  return description.evaluation.nodes[description.evaluation.outputs.front()].shape.back();
}

}  // namespace fovea
