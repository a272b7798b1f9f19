#include "nn/hooks.h"

#include "autograd/node.h"

namespace fovea {
namespace {

std::vector<const Hook*> living_hooks;

/// An op that changes nothing, so that its backward can see the gradient go by.
Variable showing_gradient(const Variable& x, const std::weak_ptr<Hook::Callback>& callback) {
  return record("identity", {x}, x.value(), [callback](const Tensor& dy, InputGradients& inputs) {
    if (const auto living = callback.lock()) (*living)(dy);
    inputs.add(0, dy);
  });
}

}  // namespace

Hook::Hook(const Module& module, Callback on_output, Callback on_gradient)
    : module_(module),
      on_output_(std::move(on_output)),
      on_gradient_(on_gradient ? std::make_shared<Callback>(std::move(on_gradient)) : nullptr) {
  living_hooks.push_back(this);
}

Hook::~Hook() { std::erase(living_hooks, this); }

Variable Hook::pass(const Module& module, Variable output) {
  for (const Hook* hook : living_hooks) {
    if (&hook->module_ != &module) continue;
    if (hook->on_output_) hook->on_output_(output.value());
    if (hook->on_gradient_) output = showing_gradient(output, hook->on_gradient_);
  }
  return output;
}

}  // namespace fovea
