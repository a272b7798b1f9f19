#pragma once

#include <any>
#include <concepts>
#include <memory>
#include <vector>

#include "tensor/tensor.h"

namespace fovea {

struct Node;

/// A tensor that remembers how it was computed. Like a Tensor, it is a handle: copies share the
/// value and the gradient.
class Variable {
 public:
  /// No variable, as for a convolution's absent bias.
  Variable() = default;
  /// A leaf of the graph. A plain Tensor converts to a constant.
  Variable(Tensor value, bool requires_grad = false);

  // Assigning to a module's member, as in `b.weight = a.weight`, also changes the module's
  // parameter; see binding.cpp. Assigning to a copy of the member changes only that copy.
  class Member;
  Variable(const Variable& other) : state_(other.state_), bindings_(other.bindings_) {}
  Variable(Variable&& other) noexcept;
  Variable& operator=(const Variable& other);
  Variable& operator=(Variable&& other);  // NOLINT(performance-noexcept-move-constructor)
  template <std::same_as<Member> NewMember>
  Variable& operator=(NewMember&& member) {
    is_member_ = false;
    *this = static_cast<Variable&&>(member);
    return *this;
  }

  explicit operator bool() const { return state_ != nullptr; }

  /// An empty tensor if there is no variable.
  const Tensor& value() const;
  const Shape& shape() const;
  int64_t dim(int axis) const { return shape()[resolve_axis(shape(), axis)]; }
  double item() const { return value().item(); }

  /// Gives a leaf another tensor, in every copy of the handle, and drops its gradient.
  void set_value(Tensor value);

  bool requires_grad() const;
  void set_requires_grad(bool wanted);

  /// A leaf's gradient, summed over the backward passes since clear_grad(). Empty before the first.
  /// Its values are this leaf's alone, so they may be changed in place.
  Tensor grad() const;
  void clear_grad();

  /// Adds the gradient of this single value to each leaf that it depends on, and frees the graph.
  void backward() const;
  /// The same for any shape, given the gradient of the loss by this variable.
  void backward(const Tensor& upstream) const;

  /// The same value as a constant, through which no gradient flows.
  Variable detach() const;

  /// Tells variables apart in a trace. 0 if there is no variable.
  uint64_t id() const;

  // For the engine; see node.h.
  Variable(Tensor value, std::shared_ptr<Node> node);
  std::shared_ptr<Node> node() const;

  // For fusion; see graph/recorder.h. The op of a pending variable has been recorded and has not
  // run. Its shape is known, and asking for its value runs the op.
  static Variable pending(Shape shape, bool requires_grad, int node);
  bool is_pending() const;
  /// Its place in the graph that is being recorded, or -1 if it is not pending.
  int pending_node() const;
  void fulfil(const Variable& result);
  bool is_shared() const { return state_.use_count() > 1; }
  /// Room for something that was computed from this variable, and should live as long.
  std::any& cache() const;

  // For modules and optimisers, which share a binding to see what a member holds now.
  using Binding = std::shared_ptr<Variable>;
  /// Those that this handle came from: one for a member, and several for a tied parameter.
  const std::vector<Binding>& bindings() const;
  void add_binding(Binding binding);

 private:
  struct State;

  State& computed_state() const;
  State& leaf_state(const char* action);
  void rebind(const Variable& other);

  std::shared_ptr<State> state_;
  std::shared_ptr<const std::vector<Binding>>
      bindings_;  ///< Shared, so that a copy allocates nothing.
  bool is_member_ = false;
};

using Variables = std::vector<Variable>;

/// What add_parameter() returns. The Variable that it is moved into becomes the module's member.
class Variable::Member : public Variable {
 public:
  explicit Member(const Binding& binding);
  Member(const Member&) = default;
  Member(Member&&) = default;
  using Variable::operator=;
  Member& operator=(const Member&) = default;
  Member& operator=(Member&& other) noexcept;
};

/// While one lives, ops on this thread build no graph and save nothing.
class NoGrad {
 public:
  NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

  static bool is_active();
};

/// While one lives, any NoGrad around it is suspended.
class WithGrad {
 public:
  WithGrad();
  WithGrad(const WithGrad&) = delete;
  WithGrad& operator=(const WithGrad&) = delete;
  ~WithGrad();

 private:
  int outer_depth_;
};

}  // namespace fovea
