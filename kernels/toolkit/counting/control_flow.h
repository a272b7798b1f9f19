// The basic blocks that a launch's threads have run, and the ways that they went between them.
#pragma once

#include <map>
#include <vector>

namespace fovea::toolkit {

class ControlFlow {
 public:
  static constexpr int kExit = 0;

  int node_at(const void* code);
  /// Notes that a thread went on from `node` to this code, and returns its node.
  int follow(int node, const void* code);
  void end_at(int node) { follow(node, nullptr); }

  const void* code_of(int node) const { return nodes_[node].code; }
  /// An address on the line of the branch that ends the node.
  const void* branch_of(int node) const;

  /// The first node on every way from this one to the exit: its immediate post-dominator. Lanes
  /// that part at a branch join again there.
  int reconvergence(int node);

 private:
  struct Node {
    const void* code;
    std::vector<int> successors = {};
  };

  std::vector<int> postorder_from_exit() const;
  void find_post_dominators();

  std::vector<Node> nodes_{{nullptr}};
  std::map<const void*, int> by_code_{{nullptr, kExit}};
  std::vector<int> post_dominators_;  ///< Empty when it is out of date.
};

}  // namespace fovea::toolkit
