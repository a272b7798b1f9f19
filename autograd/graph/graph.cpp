#include "autograd/graph.h"

#include <optional>

#include "tensor/error.h"

namespace fovea {

int64_t Graph::flops(const GraphNode& node) const {
  if (node.as<op::ConvTranspose2d>() != nullptr) {
    const Shape& filters = input_shape(node, op::ConvTranspose2d::Weight);
    return 2 * element_count(input_shape(node, 0)) * (element_count(filters) / filters[0]);
  }
  int64_t terms = 0;
  if (node.as<op::Conv2d>() != nullptr)
    terms = element_count(input_shape(node, op::Conv2d::Weight)) / node.shape.back();
  if (node.as<op::Matmul>() != nullptr) terms = input_shape(node, op::Matmul::Left).back();
  return 2 * terms * element_count(node.shape);
}

std::vector<bool> Graph::needed_nodes() const {
  std::vector<bool> is_needed(nodes.size());
  for (const int output : outputs) is_needed[output] = true;
  for (int node = size() - 1; node >= 0; --node) {
    for (const int input : nodes[node].inputs) {
      if (is_needed[node] && input != kAbsent) is_needed[input] = true;
    }
  }
  return is_needed;
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const GraphNode& node : graph.nodes) {
    for (const int input : node.inputs) {
      if (input != kAbsent) uses[input] += 1;
    }
  }
  return uses;
}

Interpreter::Interpreter(const Graph& graph, Variables values)
    : graph_(graph), values_(std::move(values)), uses_left_(count_uses(graph)) {}

const Variable& Interpreter::run(int node, const Op& op) {
  Variables inputs;
  inputs.reserve(graph_.nodes[node].inputs.size());
  for (const int input : graph_.nodes[node].inputs)
    inputs.push_back(input == kAbsent ? Variable() : take(input));
  std::optional<NoGrad> no_grad;
  if (graph_.nodes[node].no_grad) no_grad.emplace();
  values_[node] = call_op(op, std::move(inputs));
  return values_[node];
}

Variable Interpreter::take(int node) {
  if (!values_[node]) fail("node {} of the graph is used where it has no value", node);
  return --uses_left_[node] == 0 ? std::move(values_[node]) : values_[node];
}

}  // namespace fovea
