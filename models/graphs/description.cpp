#include "models/graphs/description.h"

#include <algorithm>
#include <optional>
#include <set>

#include "autograd/graph/free_sizes.h"
#include "models/graphs/graph_json.h"
#include "nn/inspection/trace.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::string in_layer(const std::string& path) { return path.empty() ? "" : " in layer " + path; }

/// Other inputs to trace on: a batch size, and each side of an image times `factor`, plus `extra`.
struct Probe {
  std::vector<Shape> applied_to(std::vector<Shape> inputs) const {
    for (Shape& shape : inputs) {
      if (shape.empty()) fail("each of its inputs needs a batch axis");
      shape[0] = batch;
      if (shape.size() != 4) continue;
      shape[1] = shape[1] * factor.height + extra;
      shape[2] = shape[2] * factor.width + extra;
    }
    return inputs;
  }

  int64_t batch;
  Size2 factor = 1;
  int64_t extra = 0;
};

constexpr int64_t kOtherBatch = 3;
/// A layer that is skipped at random in one step of ten shows in this many traces 97 times in 100.
constexpr int kRepeatedTraces = 32;

bool have_same_bits(const Tensor& one, const Tensor& other) {
  return one.shape() == other.shape() && one.to_vector<double>() == other.to_vector<double>();
}

class Describer {
 public:
  Describer(Module& network, const std::vector<Shape>& inputs)
      : network_(network), inputs_(inputs) {
    add_part(network, kAbsent, "");
  }

  NetworkDescription finish(const NetworkDescription* earlier) {
    const WithGrad with_grad;  // So that any NoGrad in the graph is the network's own.
    description_.has_free_size = true;
    {
      const EvaluationMode mode(network_);
      description_.evaluation = write_down(/*batch=*/1, /*repeats=*/0);
    }
    if (earlier != nullptr && evaluates_as(*earlier)) return *earlier;
    const TrainingMode mode(network_);
    // Batchnorm cannot train on one value.
    description_.training = write_down(/*batch=*/2, earlier == nullptr ? kRepeatedTraces : 0);
    return description_;
  }

 private:
  /// One of the network's tensors. A transient has no name, as it is not saved with the weights.
  struct Known {
    Variable variable;
    std::string name;
    int slot;
  };

  void add_part(const Module& module, int parent, const std::string& path) {
    const auto part = static_cast<int>(description_.parts.size());
    description_.parts.push_back({parent, parent == kAbsent ? "" : module.name(), module.type()});
    for (const auto& [name, variable, role, file_order] : module.own_slots()) {
      if (!*variable) continue;
      const bool is_saved = role != Module::Role::Transient;
      const auto [known, is_new] = known_.try_emplace(
          variable->id(), Known{*variable, is_saved ? joined_path(path, name) : "",
                                is_saved ? static_cast<int>(description_.slots.size()) : kAbsent});
      by_memory_[variable->value().storage_id()] = &known->second;
      if (is_saved) {
        description_.slots.push_back({part, name, role == Module::Role::Parameter, file_order,
                                      is_new ? kAbsent : known->second.slot});
      }
    }
    for (const auto& inner : module.parts())
      add_part(*inner, part, joined_path(path, inner->name()));
  }

  bool evaluates_as(const NetworkDescription& earlier) const {
    NetworkDescription now = description_;
    now.training = earlier.training;
    now.has_free_size &= earlier.has_free_size;
    return to_json_text(now) == to_json_text(earlier) &&
           std::ranges::all_of(now.constants, [&](const auto& entry) {
             return have_same_bits(entry.second, earlier.constants.at(entry.first));
           });
  }

  Trace traced(const Probe& probe) const {
    Trace result = trace(network_, probe.applied_to(inputs_));
    check_has_only_ops(result);
    return result;
  }

  Graph write_down(int64_t batch, int repeats) {
    const Trace first = traced({batch});
    Graph graph = generalised(first);
    for (int i = 0; i < repeats; ++i) with_free_sizes(first, traced({batch}));
    for (const GraphNode& node : graph.nodes) {
      if (node.as<op::Dropout>() != nullptr)
        graph.nodes[node.inputs[op::Dropout::Counter]].op = op::Leaf{std::string(kDropoutCounter)};
    }
    for (int node = 0; node < graph.size(); ++node) {
      auto* leaf = graph.nodes[node].as<op::Leaf>();
      if (leaf != nullptr && leaf->tensor.empty()) leaf->tensor = name_leaf(first.variables[node]);
    }
    return graph;
  }

  /// The batch size must be free, and the image size is if it can be.
  Graph generalised(const Trace& first) {
    Graph for_any_batch = with_free_sizes(first, traced({kOtherBatch}));
    try {
      Graph graph = with_free_sizes(first, traced({kOtherBatch, {2, 3}}));
      check_holds_at(first, graph, {kOtherBatch, {2, 3}, 1});
      // A forward() that asks for value(), if only for its device, would really compute all this.
      if (first.variables[first.graph.inputs.front()].is_pending())
        check_holds_at(first, graph, {kOtherBatch, {16, 8}});
      return graph;
    } catch (const Error&) {
      description_.has_free_size = false;
      return for_any_batch;
    }
  }

  /// Odd sizes show code that rounds, and large ones code that branches on a size. A network may
  /// refuse either.
  void check_holds_at(const Trace& first, const Graph& graph, const Probe& probe) const {
    std::optional<Trace> other;
    try {
      other = traced(probe);
    } catch (const Error&) {
      return;
    }
    if (!std::ranges::equal(with_free_sizes(first, *other).nodes, graph.nodes, is_same_op,
                            &GraphNode::op, &GraphNode::op))
      fail("its ops depend on the image size");
  }

  /// What forward() does with a value that it reads, such as to branch on it, leaves no trace.
  void check_has_only_ops(const Trace& traced) const {
    std::set<const void*> computed;
    for (int index = 0; index < traced.graph.size(); ++index) {
      const GraphNode& node = traced.graph.nodes[index];
      if (node.as<op::Custom>() != nullptr)
        fail("the op '{}'{} has a closure of its own", name_of(node.op), in_layer(node.layer));
      if (node.as<op::Leaf>() == nullptr && !traced.variables[index].is_pending())
        computed.insert(traced.variables[index].value().storage_id());
    }
    for (const auto& [tensor, layer, version, is_after_use] : traced.accesses) {
      if (computed.contains(tensor.storage_id()) || by_memory_.contains(tensor.storage_id()))
        fail("forward() reads or writes a tensor's values{}, and may branch on them",
             in_layer(layer));
    }
  }

  std::string name_leaf(const Variable& leaf) {
    const auto same = known_.find(leaf.id());
    if (same != known_.end() && !same->second.name.empty()) return same->second.name;
    const auto alias = by_memory_.find(leaf.value().storage_id());
    if (alias != by_memory_.end() && !alias->second->name.empty())
      fail("forward() uses the value() of {}: use the Variable, or its detach()",
           alias->second->name);
    if (leaf.requires_grad()) fail("it uses a variable that learns, but was never added to it");
    for (const auto& [name, constant] : description_.constants) {
      if (constant.shape() == leaf.shape() && constant.raw_data() == leaf.value().raw_data())
        return name;
    }
    std::string name = fmt::format("{}{}", kConstantPrefix, description_.constants.size());
    description_.constants[name] = leaf.value();
    return name;
  }

  Module& network_;
  const std::vector<Shape>& inputs_;
  NetworkDescription description_;
  std::map<uint64_t, Known> known_;  ///< By each variable's id.
  std::map<const void*, const Known*> by_memory_;
};

}  // namespace

std::string joined_path(const std::string& outer, const std::string& inner) {
  return outer.empty() ? inner : outer + "." + inner;
}

std::vector<std::string> NetworkDescription::paths() const {
  std::vector<std::string> all;
  all.reserve(parts.size());
  for (const Part& part : parts)
    all.push_back(part.parent == kAbsent ? "" : joined_path(all[part.parent], part.name));
  return all;
}

std::vector<Shape> NetworkDescription::input_shapes() const {
  std::vector<Shape> shapes;
  shapes.reserve(evaluation.inputs.size());
  for (const int input : evaluation.inputs) shapes.push_back(evaluation.nodes[input].shape);
  return shapes;
}

NetworkDescription describe_network(Module& network, const std::vector<Shape>& inputs,
                                    const NetworkDescription* earlier) {
  return Describer(network, inputs).finish(earlier);
}

}  // namespace fovea
