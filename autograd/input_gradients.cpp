// Where two ops used one variable, its gradient is the sum of theirs. add() is the plain way to get
// that. The destinations save a pass over memory, by letting a kernel write or add in place.
#include <algorithm>

#include "autograd/node.h"
#include "kernels/copy/copy.h"
#include "tensor/error.h"

namespace fovea {

const Shape& InputGradients::shape(size_t input) const { return inputs_[input]->shape; }

bool InputGradients::is_last_user(size_t input) const { return inputs_[input]->users_left == 1; }

kernels::Output InputGradients::destination(size_t input) {
  Node* node = inputs_[input].get();
  if (node == nullptr) return {};
  if (!node->gradient) {
    node->gradient = Tensor::empty(node->shape, upstream_.device(), node->dtype);
    if (std::ranges::count(inputs_, inputs_[input]) == 1) return {node->gradient, false};
    // One variable in two places, which a kernel may write in either order: both must add.
    kernels::fill(node->gradient, 0);
  } else if (node->gradient.is_shared() && std::ranges::count(handed_out_, node) == 0) {
    // add() gave the same memory to someone else, who must not see this addition.
    node->gradient = node->gradient.clone();
  }
  handed_out_.push_back(node);
  return {node->gradient, true};
}

kernels::Output InputGradients::destination_over_dy(size_t input) {
  Node* node = inputs_[input].get();
  if (node == nullptr || node->gradient || upstream_.is_shared() ||
      node->dtype != upstream_.dtype() || std::ranges::count(inputs_, inputs_[input]) > 1)
    return destination(input);
  node->gradient = upstream_;
  return {upstream_};
}

void InputGradients::add(size_t input, const Tensor& gradient) {
  Node* node = inputs_[input].get();
  if (node == nullptr) return;
  if (gradient.shape() != node->shape) {
    fail("input {} is {}, but its gradient is {}", input, to_string(node->shape),
         to_string(gradient.shape()));
  }
  if (node->gradient) {
    kernels::broadcast(gradient, destination(input));
  } else {
    node->gradient = gradient.to(node->dtype);
  }
}

}  // namespace fovea
