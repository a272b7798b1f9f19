#include "autograd/trace.h"

#include <utility>

namespace fovea {
namespace {

thread_local Tracer* active_tracer = nullptr;

}  // namespace

Tracer::Tracer() : outer_(std::exchange(active_tracer, this)) {}
Tracer::~Tracer() { active_tracer = outer_; }
Tracer* Tracer::active() { return active_tracer; }

std::string_view fused_activation(const OpDescription& op) {
  const auto slope = op.attributes.find("activation_slope");
  if (slope == op.attributes.end() || slope->second[0] == 1) return "";
  return slope->second[0] == 0 ? " + ReLU" : " + LeakyReLU";
}

void Tracer::add(OpDescription op, const std::vector<Variable>& inputs, const Variable& output) {
  TracedOp traced{std::move(op), scopes_, {}, output.id(), output.shape()};
  if (scopes_.empty()) traced.scopes.emplace_back();
  for (const Variable& input : inputs) {
    traced.inputs.push_back(input.id());
    traced.input_shapes.push_back(input.shape());
    if (input && !outputs_.contains(input.id())) leaves_[input.id()] = input.value();
  }
  for (auto& [name, tensor] : std::exchange(saved_, {})) {
    if (name.empty()) name = tensor.raw_data() == output.value().raw_data() ? "output" : "input";
    if (output.requires_grad()) traced.saved.emplace_back(name, tensor);
  }
  outputs_.insert(output.id());
  ops_.push_back(std::move(traced));
}

void Tracer::enter(const std::string& name, std::string type, bool has_parts) {
  const std::string outer = scopes_.empty() ? "" : scopes_.back().path;
  scopes_.push_back({outer.empty() ? name : outer + "." + name, std::move(type), has_parts});
}

}  // namespace fovea
