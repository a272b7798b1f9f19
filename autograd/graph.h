// A network written down as data. A Graph comes from running a module or from a model file, and
// fusion, summaries, drawings, saving and ONNX export all read it.
//
// The backward pass does not need it: that follows the Nodes of node.h, which each op leaves behind
// as it runs.
#pragma once

#include <string>
#include <vector>

#include "autograd/ops/op.h"

namespace fovea {

/// In place of an optional input, such as a bias.
constexpr int kAbsent = -1;

/// An op, and its one result. Nodes are known by their positions in the graph.
struct GraphNode {
  template <class T>
  T* as() {
    return std::get_if<T>(&op);
  }
  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class... Kinds>
  bool is_any() const {
    return (std::holds_alternative<Kinds>(op) || ...);
  }
  /// False for the nodes that are given, and for those that fusion has emptied.
  bool is_op() const { return !is_any<op::Input, op::Leaf, op::Absorbed>(); }

  Op op;
  std::vector<int> inputs = {};
  Shape shape = {};
  std::string layer = {};  ///< The path of the module that it ran in, for messages and profiles.
  int call = 0;            ///< The innermost of the graph's calls that it ran in.
  bool no_grad = false;    ///< Whether it ran under NoGrad.
};

/// One call of a module, which made the nodes from `first_node` up to `end_node`.
struct ModuleCall {
  std::string path;
  std::string type = {};
  bool has_parts = false;
  int parent = kAbsent;
  int first_node = 0;
  int end_node = 0;
  std::vector<int> inputs = {};
  std::vector<int> outputs = {};
};

struct Graph {
  int size() const { return static_cast<int>(nodes.size()); }
  const Shape& input_shape(const GraphNode& node, size_t input) const {
    return nodes[node.inputs[input]].shape;
  }
  /// Of a convolution or a matrix product, a multiply-add counting as two. Other ops give 0.
  int64_t flops(const GraphNode& node) const;
  /// For each node, whether an output depends on it.
  std::vector<bool> needed_nodes() const;

  std::vector<GraphNode> nodes;   ///< In the order that they run.
  std::vector<ModuleCall> calls;  ///< In the order that they begin, so the first is the network's.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

/// Runs a graph's nodes through the ordinary ops, so whatever it runs can also be trained.
class Interpreter {
 public:
  /// `values` has an entry for each node, and holds those of the inputs and leaves.
  Interpreter(const Graph& graph, Variables values);

  /// Computes a node, as `op` if that is to replace its own. A value is freed after its last use.
  const Variable& run(int node, const Op& op);
  const Variable& run(int node) { return run(node, graph_.nodes[node].op); }

  /// Keeps a value until a matching take().
  void hold(int node) { uses_left_[node] += 1; }
  Variable take(int node);
  void set(int node, Variable value) { values_[node] = std::move(value); }
  /// The same, unless the value has had its last use.
  void replace(int node, const Variable& value) {
    if (uses_left_[node] > 0) set(node, value);
  }

 private:
  const Graph& graph_;
  Variables values_;
  std::vector<int> uses_left_;
};

/// For each node, how many times it is another's input.
std::vector<int> count_uses(const Graph& graph);

}  // namespace fovea
