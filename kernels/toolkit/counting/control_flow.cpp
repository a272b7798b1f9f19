#include "kernels/toolkit/counting/control_flow.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace fovea::toolkit {

int ControlFlow::node_at(const void* code) {
  const auto [found, is_new] = by_code_.try_emplace(code, nodes_.size());
  if (is_new) nodes_.push_back({code});
  return found->second;
}

int ControlFlow::follow(int node, const void* code) {
  for (const int successor : nodes_[node].successors) {
    if (nodes_[successor].code == code) return successor;
  }
  const int successor = node_at(code);
  nodes_[node].successors.push_back(successor);
  post_dominators_.clear();
  return successor;
}

// A node's code is just after the call that opens it. If the next node in memory is a successor,
// the instruction before that node's call is this one's branch.
const void* ControlFlow::branch_of(int node) const {
  constexpr int kCallBytes = 5;
  const auto next = by_code_.upper_bound(code_of(node));
  if (next == by_code_.end() || std::ranges::count(nodes_[node].successors, next->second) == 0)
    return code_of(node);
  return static_cast<const char*>(next->first) - kCallBytes;
}

int ControlFlow::reconvergence(int node) {
  if (post_dominators_.size() != nodes_.size()) find_post_dominators();
  return std::max(post_dominators_[node], kExit);
}

/// Of a depth-first search against the edges.
std::vector<int> ControlFlow::postorder_from_exit() const {
  std::vector<std::vector<int>> predecessors(nodes_.size());
  for (int node = 0; node < std::ssize(nodes_); ++node) {
    for (const int successor : nodes_[node].successors) predecessors[successor].push_back(node);
  }
  std::vector<int> order;
  std::vector<char> is_seen(nodes_.size());
  const std::function<void(int)> visit = [&](int node) {
    if (std::exchange(is_seen[node], 1) != 0) return;
    std::ranges::for_each(predecessors[node], std::ref(visit));
    order.push_back(node);
  };
  visit(kExit);
  return order;
}

// The iteration of Cooper, Harvey and Kennedy, on the reversed graph.
void ControlFlow::find_post_dominators() {
  constexpr int kUnknown = -1;
  const std::vector<int> order = postorder_from_exit();
  std::vector<int> rank(nodes_.size());
  for (int i = 0; i < std::ssize(order); ++i) rank[order[i]] = i;
  std::vector<int>& parents = post_dominators_;
  parents.assign(nodes_.size(), kUnknown);
  parents[kExit] = kExit;
  const auto common_ancestor = [&](int a, int b) {
    if (a == kUnknown) return b;
    while (a != b) {
      int& lower = rank[a] < rank[b] ? a : b;
      lower = parents[lower];
    }
    return a;
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (size_t i = order.size() - 1; i-- > 0;) {
      int parent = kUnknown;
      for (const int successor : nodes_[order[i]].successors) {
        if (parents[successor] != kUnknown) parent = common_ancestor(parent, successor);
      }
      has_changed |= std::exchange(parents[order[i]], parent) != parent;
    }
  }
}

}  // namespace fovea::toolkit
