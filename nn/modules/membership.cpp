// C++ cannot list a class's members, so a module knows only what was added to it. Anything else
// would not be trained, moved or saved. These checks find it when a forward pass uses it.
#include <algorithm>

#include "autograd/node.h"
#include "nn/module.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// The leaves that were there before a forward pass, and that its nodes read. Sorted, each once.
std::vector<const Node*> leaves_read(const Node& output, uint64_t first_node) {
  std::vector<const Node*> leaves;
  std::vector<bool> is_visited(Node::next_sequence() - first_node);
  for (std::vector<const Node*> waiting{&output}; !waiting.empty();) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (node->sequence < first_node) {
      if (node->is_leaf()) leaves.push_back(node);
    } else if (!is_visited[node->sequence - first_node]) {
      is_visited[node->sequence - first_node] = true;
      for (const std::shared_ptr<Node>& input : node->inputs) {
        if (input) waiting.push_back(input.get());
      }
    }
  }
  std::ranges::sort(leaves);
  leaves.erase(std::ranges::unique(leaves).begin(), leaves.end());
  return leaves;
}

void cross_off(std::vector<const Node*>& leaves, const Variable& variable) {
  const Node* node = variable.node().get();
  const auto found = std::ranges::lower_bound(leaves, node);
  if (found != leaves.end() && *found == node) leaves.erase(found);
}

}  // namespace

const Module& Module::root() const { return parent_ != nullptr ? parent_->root() : *this; }

/// Another model may be called if it stays as it is, like a frozen network in a perceptual loss.
void Module::check_was_added(const Module& caller) const {
  if (&root() == &caller.root()) return;
  const auto would_change = [&](const Slot& slot) {
    return slot.role == Role::Parameter ? needs_gradient(*slot.variable) : is_training();
  };
  if (std::ranges::none_of(slots_, would_change)) return;
  fail(
      "{} calls a {} that was never added to it, and so would not be trained, moved or saved with "
      "it: use add_module(), or freeze() a model that stands apart",
      caller.type(), root().type());
}

void Module::check_leaves_were_added(const Variables& inputs, const Variable& y,
                                     uint64_t first_node) const {
  std::vector<const Node*> leaves = leaves_read(*y.node(), first_node);
  for (const Variable& input : inputs) cross_off(leaves, input);
  cross_off_parameters(leaves);
  if (!leaves.empty()) root().cross_off_parameters(leaves);
  if (leaves.empty()) return;
  fail(
      "{} uses a variable of shape {} that requires a gradient but was never added to it, and so "
      "would not be trained, moved or saved with it: use add_parameter()",
      type(), to_string(leaves.front()->shape));
}

void Module::cross_off_parameters(std::vector<const Node*>& leaves) const {
  for (const Slot& slot : slots_) {
    if (slot.role == Role::Parameter) cross_off(leaves, *slot.variable);
  }
  for (const auto& part : parts_) part->cross_off_parameters(leaves);
}

}  // namespace fovea
