#include "autograd/variable.h"

#include <atomic>

#include "autograd/graph.h"
#include "kernels/copy/copy.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::atomic<uint64_t> last_id = 0;
thread_local int no_grad_depth = 0;

}  // namespace

struct Variable::State {
  Tensor value;
  std::shared_ptr<Node> node;
  uint64_t id = ++last_id;
};

Variable::Variable(Tensor value, bool requires_grad) {
  if (!value) return;
  state_ = std::make_shared<State>(State{std::move(value)});
  set_requires_grad(requires_grad);
}

Variable::Variable(Tensor value, std::shared_ptr<Node> node)
    : state_(std::make_shared<State>(State{std::move(value), std::move(node)})) {}

const Tensor& Variable::value() const {
  static const Tensor absent;
  return state_ ? state_->value : absent;
}

uint64_t Variable::id() const { return state_ ? state_->id : 0; }
std::shared_ptr<Node> Variable::node() const { return state_ ? state_->node : nullptr; }

Variable::State& Variable::leaf_state(const char* action) {
  if (!state_) fail("{}: there is no variable", action);
  if (requires_grad() && !state_->node->is_leaf()) {
    fail("{}: the result of {} is not a leaf; detach() it first", action, state_->node->name);
  }
  return *state_;
}

void Variable::set_value(Tensor value) {
  State& state = leaf_state("set_value");
  state.value = std::move(value);
  if (state.node) state.node = std::make_shared<Node>("leaf", state.value);
}

void Variable::set_requires_grad(bool wanted) {
  State& state = leaf_state("set_requires_grad");
  if (wanted == requires_grad()) return;
  if (!is_floating(state.value.dtype())) fail("only floating-point variables have gradients");
  state.node = wanted ? std::make_shared<Node>("leaf", value()) : nullptr;
}

Tensor Variable::grad() const { return requires_grad() ? state_->node->gradient : Tensor(); }

void Variable::clear_grad() {
  if (requires_grad()) state_->node->gradient = {};
}

void Variable::backward() const {
  if (value().size() != 1) {
    fail("backward: shape {} is not a single value; reduce it, or pass an upstream gradient",
         to_string(shape()));
  }
  const Tensor one = value().empty_like();
  kernels::fill(one, 1);
  backward(one);
}

void Variable::backward(const Tensor& upstream) const {
  if (!requires_grad()) {
    fail("backward: this value depends on no variable that requires a gradient");
  }
  if (upstream.shape() != shape()) {
    fail("backward: the upstream gradient is {}, but the value is {}", to_string(upstream.shape()),
         to_string(shape()));
  }
  run_backward(node(), upstream);
}

NoGrad::NoGrad() { no_grad_depth += 1; }
NoGrad::~NoGrad() { no_grad_depth -= 1; }
bool NoGrad::is_active() { return no_grad_depth > 0; }

}  // namespace fovea
