#include "autograd/node.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "autograd/checks/nan_check.h"
#include "autograd/graph/recorder.h"
#include "kernels/runtime/layer_scope.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::atomic<uint64_t> last_sequence = 0;

}  // namespace

Saved::Saved(const Tensor& tensor, std::string_view name)
    : tensor_(tensor), version_(tensor ? tensor.version() : 0) {
  if (tensor && Recorder::tracing() != nullptr) Recorder::tracing()->note_saved(tensor, name);
}

const Tensor& Saved::get() const {
  if (tensor_ && tensor_.version() != version_) {
    fail("a tensor of shape {} was changed after the forward pass saved it",
         to_string(tensor_.shape()));
  }
  return tensor_;
}

Node::Node(std::string_view name, const Tensor& value)
    : name(name),
      layer(kernels::LayerScope::path()),
      shape(value.shape()),
      dtype(value.dtype()),
      sequence(++last_sequence) {}

uint64_t Node::next_sequence() { return last_sequence + 1; }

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
  // The op that made the value wrote to it once. After any more, computing it again would be wrong.
  const bool is_as_computed = variable && variable.value().version() == 1;
  if (node && node->recompute && is_as_computed) return node->recompute;
  return [saved = Saved(variable)] { return saved.get(); };
}

Variable record(std::string_view name, const Variables& inputs, Tensor value, Backward backward) {
  run_deferred_work();  // This node must be newer than those of its inputs.
  check_result(name, inputs, value);
  std::shared_ptr<Node> node;
  if (std::ranges::any_of(inputs, needs_gradient)) {
    node = std::make_shared<Node>(name, value);
    node->backward = std::move(backward);
    for (const Variable& input : inputs) {
      if (node->inputs.emplace_back(input.node())) node->inputs.back()->users_left += 1;
    }
  }
  Variable result(std::move(value), std::move(node));
  if (Recorder* tracer = Recorder::tracing()) tracer->note_result(name, inputs, result);
  return result;
}

}  // namespace fovea
