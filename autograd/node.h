// The nodes that the backward pass follows, and what it takes to write an op: compute the value
// with a kernel, then call record() with a closure that turns the result's gradient into its
// inputs'.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "autograd/variable.h"
#include "kernels/op.h"

namespace fovea {

struct SumsRequest;

/// A tensor kept for the backward pass. Using it throws if it has been written to since.
class Saved {
 public:
  /// The name is for drawings of the graph. The op's inputs and output need none.
  explicit Saved(const Tensor& tensor, std::string_view name = "");
  explicit Saved(const Variable& variable) : Saved(variable.value()) {}

  const Tensor& get() const;

 private:
  Tensor tensor_;
  int64_t version_;
};

/// Where a backward closure puts the gradients of its inputs, numbered as record() got them.
class InputGradients {
 public:
  InputGradients(std::span<const std::shared_ptr<Node>> inputs, const Tensor& upstream)
      : inputs_(inputs), upstream_(upstream) {}

  /// False for constants and frozen parameters, whose gradients need not be computed.
  bool wanted(size_t input) const { return inputs_[input] != nullptr; }
  /// Of a wanted input.
  const Shape& shape(size_t input) const;

  /// Whether no other op has yet to add to a wanted input's gradient.
  bool is_last_user(size_t input) const;

  /// For a kernel to write into, or to add to if another op got there first. Empty if not wanted.
  /// A gradient has the type of its value.
  kernels::Output destination(size_t input);

  /// The same, but it is dy's own memory if nothing else needs that. For one input, and a kernel
  /// that reads each value of dy before it writes there.
  kernels::Output destination_over_dy(size_t input);

  /// Hands over a finished gradient, with no copy if it is the first and has the input's type.
  void add(size_t input, const Tensor& gradient);

 private:
  std::span<const std::shared_ptr<Node>> inputs_;
  const Tensor& upstream_;
  std::vector<const Node*> handed_out_;
};

using Backward = std::function<void(const Tensor& dy, InputGradients& inputs)>;

/// One op's result, or a leaf. It holds no values but those that its closure saved.
struct Node {
  Node(std::string_view name, const Tensor& value);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  /// No node that is made from now on has a lower `sequence`.
  static uint64_t next_sequence();

  bool is_leaf() const { return inputs.empty() && !is_spent; }

  std::string_view name;
  std::string layer;  ///< Where it ran, for reports on its backward pass.
  Shape shape;
  DType dtype;
  uint64_t sequence;                          ///< Counts up, so it exceeds those of all inputs.
  std::vector<std::shared_ptr<Node>> inputs;  ///< Null where no gradient is wanted.
  Backward backward;
  /// If set, a cheap way to the value, so that nobody need save it.
  std::function<Tensor()> recompute;
  std::weak_ptr<SumsRequest> sums_request;  ///< Batchnorm's; see ops/sums_request.h.
  Tensor gradient;
  int64_t users_left = 0;  ///< The ops that took it as an input, and whose backward has not run.
  bool is_spent = false;
};

/// Whether an op on this variable will be asked for its gradient.
bool needs_gradient(const Variable& variable);

/// Gives the variable's value to a backward closure: saved, or computed again where that is cheap.
std::function<Tensor()> saved_or_recomputed(const Variable& variable);

/// Makes an op's result. `name` is a string literal. With a null `backward`, a gradient that
/// reaches the op is an error.
Variable record(std::string_view name, const Variables& inputs, Tensor value, Backward backward);

/// `on_leaf` is called for each leaf as soon as its gradient is complete.
void run_backward(const std::shared_ptr<Node>& root, const Tensor& upstream,
                  const std::function<void(const Node&)>& on_leaf = nullptr);

}  // namespace fovea
