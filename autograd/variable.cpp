#include "autograd/variable.h"

#include <atomic>
#include <optional>
#include <utility>

#include "autograd/node.h"
#include "kernels/copy/copy.h"
#include "tensor/error.h"
#include "tensor/memory/deferred.h"

namespace fovea {
namespace {

std::atomic<uint64_t> last_id = 0;
thread_local int no_grad_depth = 0;

}  // namespace

struct Variable::State {
  Tensor value;
  std::shared_ptr<Node> node;
  uint64_t id = ++last_id;

  struct Pending {
    Shape shape;
    bool requires_grad;
    int node;
  };
  std::optional<Pending> pending = {};
  std::any cache = {};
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
  return state_ ? computed_state().value : absent;
}

const Shape& Variable::shape() const {
  return state_ && state_->pending ? state_->pending->shape : value().shape();
}

bool Variable::requires_grad() const {
  return state_ && (state_->pending ? state_->pending->requires_grad : state_->node != nullptr);
}

uint64_t Variable::id() const { return state_ ? state_->id : 0; }
std::shared_ptr<Node> Variable::node() const { return state_ ? computed_state().node : nullptr; }
std::any& Variable::cache() const { return state_->cache; }

Variable Variable::pending(Shape shape, bool requires_grad, int node) {
  Variable variable(Tensor(), nullptr);
  variable.state_->pending = State::Pending{std::move(shape), requires_grad, node};
  return variable;
}

bool Variable::is_pending() const { return state_ && state_->pending; }
int Variable::pending_node() const {
  if (!state_) return -1;
  const auto& pending = state_->pending;
  return pending ? pending->node : -1;
}

void Variable::fulfil(const Variable& result) {
  state_->value = result.value();
  state_->node = result.node();
  state_->pending.reset();
}

Variable::State& Variable::computed_state() const {
  if (state_->pending) run_deferred_work();
  if (state_->pending)
    fail(
        "this variable has no value: the forward pass that made it failed, or is still running on "
        "another thread");
  return *state_;
}

Variable::State& Variable::leaf_state(const char* action) {
  if (!state_) fail("{}: there is no variable", action);
  run_deferred_work();  // Ops that were recorded before this change must not see it.
  computed_state();
  if (requires_grad() && !state_->node->is_leaf()) {
    fail("{}: the result of {} is not a leaf; detach() it first", action, state_->node->name);
  }
  return *state_;
}

void Variable::set_value(Tensor value) {
  State& state = leaf_state("set_value");
  state.value = std::move(value);
  state.cache.reset();
  if (state.node) state.node = std::make_shared<Node>("leaf", state.value);
}

void Variable::set_requires_grad(bool wanted) {
  State& state = leaf_state("set_requires_grad");
  if (wanted == requires_grad()) return;
  if (!is_floating(state.value.dtype())) fail("only floating-point variables have gradients");
  state.node = wanted ? std::make_shared<Node>("leaf", value()) : nullptr;
}

Tensor Variable::grad() const { return node() ? node()->gradient : Tensor(); }

void Variable::clear_grad() {
  if (node()) state_->node->gradient = {};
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

WithGrad::WithGrad() : outer_depth_(std::exchange(no_grad_depth, 0)) {}
WithGrad::~WithGrad() { no_grad_depth = outer_depth_; }

}  // namespace fovea
