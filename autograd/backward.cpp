// The backward engine. Start at run_backward().
#include <map>
#include <utility>

#include "autograd/checks/nan_check.h"
#include "autograd/node.h"
#include "kernels/runtime/layer_scope.h"
#include "tensor/error.h"

namespace fovea {
namespace {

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

/// An op such as `a + b` hands one tensor to several inputs, and it may be the caller's upstream.
void own_gradient(Node& leaf) {
  if (leaf.gradient.is_shared()) leaf.gradient = leaf.gradient.clone();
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

void run_backward(const std::shared_ptr<Node>& root, const Tensor& upstream,
                  const std::function<void(const Node&)>& on_leaf) {
  InputGradients({&root, 1}, upstream).add(0, upstream);
  // Only training on several ranks needs these, to send each gradient off as soon as it can.
  std::map<const Node*, int> uses_left;
  if (on_leaf) uses_left = count_uses(*root);

  // Newest first: every user of a node is newer than it, so its gradient is complete by its turn.
  std::map<uint64_t, std::shared_ptr<Node>, std::greater<>> waiting{{root->sequence, root}};
  while (!waiting.empty()) {
    const std::shared_ptr<Node> node = std::move(waiting.extract(waiting.begin()).mapped());
    if (node->is_leaf()) {
      if (!uses_left.contains(node.get())) own_gradient(*node);
      continue;
    }
    propagate(*node);
    for (const std::shared_ptr<Node>& input : std::exchange(node->inputs, {})) {
      if (!input) continue;
      input->users_left -= 1;
      waiting.emplace(input->sequence, input);
      if (on_leaf && input->is_leaf() && --uses_left[input.get()] == 0) {
        own_gradient(*input);  // Now, as on_leaf may move it into memory that it shares on purpose.
        on_leaf(*input);
      }
    }
  }
}

}  // namespace fovea
