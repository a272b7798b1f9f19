// A parameter has three holders: a layer's member, the module's list and the optimiser. They share
// a binding, and assigning to the member writes to it, so that all three keep to one variable.
#include "autograd/node.h"
#include "tensor/error.h"

namespace fovea {
namespace {

void check_can_replace(const Variable& old, const Variable& replacement) {
  if (!old) {
    fail("cannot assign to a parameter that its layer does not have: make the layer with it");
  }
  if (replacement.shape() != old.shape()) {
    fail("cannot assign shape {} to a module's tensor of shape {}", to_string(replacement.shape()),
         to_string(old.shape()));
  }
  if (replacement.requires_grad() && !replacement.node()->is_leaf()) {
    fail(
        "cannot assign the result of {} to a module's tensor, as it would not be computed again: "
        "detach() it, or compute it in forward() and pass it to the op",
        replacement.node()->name);
  }
}

}  // namespace

const std::vector<Variable::Binding>& Variable::bindings() const {
  static const std::vector<Binding> none;
  return bindings_ ? *bindings_ : none;
}

void Variable::add_binding(Binding binding) {
  auto longer = std::make_shared<std::vector<Binding>>(bindings());
  longer->push_back(std::move(binding));
  bindings_ = std::move(longer);
}

Variable::Member::Member(const Binding& binding) : Variable(*binding) {
  bindings_ = std::make_shared<std::vector<Binding>>(1, binding);
  is_member_ = true;
}

Variable::Member& Variable::Member::operator=(Member&& other) noexcept {
  state_ = other.state_;
  bindings_ = other.bindings_;
  is_member_ = other.is_member_;
  return *this;
}

// A member stays one when it is moved from, because std::swap goes on to assign to it.
Variable::Variable(Variable&& other) noexcept
    : state_(std::move(other.state_)),
      bindings_(std::move(other.bindings_)),
      is_member_(other.is_member_) {
  if (!is_member_) return;
  other.state_ = state_;
  other.bindings_ = bindings_;
}

Variable& Variable::operator=(const Variable& other) {
  if (this != &other) *this = Variable(other);
  return *this;
}

// NOLINTNEXTLINE(performance-noexcept-move-constructor, bugprone-exception-escape): it may refuse.
Variable& Variable::operator=(Variable&& other) {
  if (is_member_) {
    rebind(other);
  } else {
    Variable taken(std::move(other));
    state_ = std::move(taken.state_);
    bindings_ = std::move(taken.bindings_);
    is_member_ = taken.is_member_;
  }
  return *this;
}

void Variable::rebind(const Variable& other) {
  if (other.state_ == state_) return;
  if (other) check_can_replace(*this, other);
  // A constant that is no module's gives only its values, so a parameter goes on learning.
  if (other && !other.requires_grad() && other.bindings().empty()) {
    const Tensor values = other.value().to(value().device()).to(value().dtype());
    state_ = Variable(values.clone(), requires_grad()).state_;
  } else {
    state_ = other.state_;
  }
  bindings().front()->state_ = state_;
}

}  // namespace fovea
