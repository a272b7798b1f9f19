#include "autograd/trace.h"

#include <utility>

namespace fovea {
namespace {

thread_local Tracer* active_tracer = nullptr;

}  // namespace

Tracer::Tracer() : outer_(std::exchange(active_tracer, this)) {}
Tracer::~Tracer() { active_tracer = outer_; }
Tracer* Tracer::active() { return active_tracer; }

void Tracer::add(OpDescription op, const std::vector<Variable>& inputs, const Variable& output) {
  TracedOp traced{std::move(op), scopes_.back(), {}, output.id(), output.shape()};
  for (const Variable& input : inputs) {
    traced.inputs.push_back(input.id());
    traced.input_shapes.push_back(input.shape());
  }
  ops_.push_back(std::move(traced));
}

void Tracer::enter(const std::string& name, std::string type) {
  const std::string& outer = scopes_.back().path;
  scopes_.push_back({outer.empty() ? name : outer + "." + name, std::move(type)});
}

}  // namespace fovea
