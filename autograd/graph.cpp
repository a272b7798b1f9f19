#include "autograd/graph.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include "autograd/nan_check.h"
#include "kernels/copy/copy.h"
#include "kernels/layer_scope.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::atomic<uint64_t> last_sequence = 0;

/// Sends a node's gradient on to its inputs.
void propagate(Node& node) {
  const Tensor upstream = std::exchange(node.gradient, {});
  if (node.is_spent) {
    fail("backward: the graph through {} was freed by an earlier backward; run forward again",
         node.name);
  }
  node.is_spent = true;
  node.recompute = nullptr;
  // Taking the closure frees what it saved as soon as it has run.
  const Backward backward = std::exchange(node.backward, nullptr);
  if (!backward) fail("backward: {} has no gradient", node.name);
  if (!upstream) return;  // No closure sent anything here.
  const kernels::LayerScope scope(node.layer);
  InputGradients inputs(node.inputs, upstream);
  try {
    backward(upstream, inputs);
  } catch (const Error& error) {
    fail("backward of {}: {}", node.name, error.what());
  }
  check_gradients(node);
}

/// For each node below the root, how many times it is an input.
std::map<const Node*, int> count_uses(const Node& root) {
  std::map<const Node*, int> uses;
  for (std::vector<const Node*> waiting{&root}; !waiting.empty();) {
    const Node* node = waiting.back();
    waiting.pop_back();
    for (const std::shared_ptr<Node>& input : node->inputs) {
      if (input && ++uses[input.get()] == 1) waiting.push_back(input.get());
    }
  }
  return uses;
}

}  // namespace

Saved::Saved(const Tensor& tensor, std::string_view name)
    : tensor_(tensor), version_(tensor ? tensor.version() : 0) {
  if (tensor && Tracer::active() != nullptr) Tracer::active()->add_saved(tensor, name);
}

const Tensor& Saved::get() const {
  if (tensor_ && tensor_.version() != version_) {
    fail("a tensor of shape {} was changed after the forward pass saved it",
         to_string(tensor_.shape()));
  }
  return tensor_;
}

const Shape& InputGradients::shape(size_t input) const { return inputs_[input]->shape; }

kernels::Output InputGradients::destination(size_t input) {
  Node* node = inputs_[input].get();
  if (node == nullptr) return {};
  if (!node->gradient) {
    node->gradient = upstream_.new_empty(node->shape);
    if (std::ranges::count(inputs_, inputs_[input]) == 1) return {node->gradient, false};
    // One variable in two places, which a kernel may write in either order: both must add.
    kernels::fill(node->gradient, 0);
  } else if (node->gradient.is_shared() && std::ranges::count(handed_out_, node) == 0) {
    // add() gave the same memory to someone else, who must not see this addition.
    node->gradient = node->gradient.clone();
  }
  handed_out_.push_back(node);
  return {node->gradient, true};
}

kernels::Output InputGradients::destination_over_dy(size_t input) {
  Node* node = inputs_[input].get();
  if (node == nullptr || node->gradient || upstream_.is_shared() ||
      std::ranges::count(inputs_, inputs_[input]) > 1)
    return destination(input);
  node->gradient = upstream_;
  return {upstream_};
}

void InputGradients::add(size_t input, const Tensor& gradient) {
  Node* node = inputs_[input].get();
  if (node == nullptr) return;
  if (gradient.shape() != node->shape) {
    fail("input {} is {}, but its gradient is {}", input, to_string(node->shape),
         to_string(gradient.shape()));
  }
  if (node->gradient) {
    kernels::broadcast(gradient, destination(input));
  } else {
    node->gradient = gradient;
  }
}

Node::Node(std::string_view name, Shape shape)
    : name(name),
      layer(kernels::LayerScope::path()),
      shape(std::move(shape)),
      sequence(++last_sequence) {}

// Left to themselves, the destructors of a long chain would recurse until the stack overflowed.
Node::~Node() {
  std::vector<std::shared_ptr<Node>> doomed = std::move(inputs);
  while (!doomed.empty()) {
    const std::shared_ptr<Node> node = std::move(doomed.back());
    doomed.pop_back();
    if (node.use_count() == 1) std::ranges::move(node->inputs, std::back_inserter(doomed));
  }
}

bool needs_gradient(const Variable& variable) {
  return variable.requires_grad() && !NoGrad::is_active();
}

std::function<Tensor()> saved_or_recomputed(const Variable& variable) {
  const std::shared_ptr<Node> node = variable.node();
  const bool is_as_computed = variable && variable.value().version() == 1;
  if (node && node->recompute && is_as_computed) return node->recompute;
  return [saved = Saved(variable)] { return saved.get(); };
}

Variable record(OpDescription op, const std::vector<Variable>& inputs, Tensor value,
                Backward backward) {
  check_result(op.name, inputs, value);
  std::shared_ptr<Node> node;
  if (std::ranges::any_of(inputs, needs_gradient)) {
    node = std::make_shared<Node>(op.name, value.shape());
    node->backward = std::move(backward);
    for (const Variable& input : inputs) node->inputs.push_back(input.node());
  }
  Variable result(std::move(value), std::move(node));
  if (Tracer* tracer = Tracer::active()) tracer->add(std::move(op), inputs, result);
  return result;
}

void run_backward(const std::shared_ptr<Node>& root, const Tensor& upstream,
                  const std::function<void(const Node&)>& on_leaf) {
  InputGradients({&root, 1}, upstream).add(0, upstream);
  std::map<const Node*, int> uses_left;
  if (on_leaf) uses_left = count_uses(*root);

  // Newest first: every user of a node is newer than it, so its gradient is complete by its turn.
  std::map<uint64_t, std::shared_ptr<Node>, std::greater<>> waiting{{root->sequence, root}};
  while (!waiting.empty()) {
    const std::shared_ptr<Node> node = std::move(waiting.extract(waiting.begin()).mapped());
    if (node->is_leaf()) continue;
    propagate(*node);
    for (const std::shared_ptr<Node>& input : std::exchange(node->inputs, {})) {
      if (!input) continue;
      waiting.emplace(input->sequence, input);
      if (on_leaf && input->is_leaf() && --uses_left[input.get()] == 0) on_leaf(*input);
    }
  }
}

}  // namespace fovea
