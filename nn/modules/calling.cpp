// What happens around a module's forward(): checks, names, hooks, and recording for fusion.
#include "autograd/graph/recorder.h"
#include "kernels/runtime/layer_scope.h"
#include "nn/hooks.h"
#include "nn/module.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// The modules whose forward() this thread is in. Both are null outside all of them.
struct CallStack {
  const Module* innermost = nullptr;
  const Module* outermost = nullptr;
};

thread_local CallStack call_stack;

class Entered {
 public:
  /// With null, the thread is outside all modules for the time being.
  explicit Entered(const Module* module) : outer_(call_stack) {
    const bool is_nested = module != nullptr && outer_.outermost != nullptr;
    call_stack = {module, is_nested ? outer_.outermost : module};
  }
  ~Entered() { call_stack = outer_; }

 private:
  CallStack outer_;
};

/// The outermost call records the ops of all the calls inside it, and then runs them fused.
Variables run_fused(const std::function<Variables()>& body) {
  if (Recorder::active() != nullptr || !fusion_enabled()) return body();
  Recorder recorder({});
  Variables outputs = body();
  recorder.run_pending();
  return outputs;
}

}  // namespace

Variables Module::call(const Variables& inputs) {
  const uint64_t first_node = Node::next_sequence();
  Variables outputs = in_scope(inputs, [&] { return forward_many(inputs); });
  check_outermost_call(inputs, outputs, first_node);
  return outputs;
}

void Module::check_outermost_call(const Variables& inputs, const Variables& outputs,
                                  uint64_t first_node) const {
  if (call_stack.innermost != nullptr || Recorder::tracing() != nullptr) return;
  for (const Variable& output : outputs) {
    if (needs_gradient(output)) check_leaves_were_added(inputs, output, first_node);
  }
}

Variable Module::forward(const Variable& /*x*/) {
  fail("{} overrides neither forward() nor forward_many()", type());
}

Variables Module::forward_many(const Variables& inputs) {
  if (inputs.size() != 1) fail("{} takes one input, and was given {}", type(), inputs.size());
  return {forward(inputs.front())};
}

Variable Module::only_output(const Variables& outputs) const {
  if (outputs.size() != 1)
    fail("{} gives {} outputs: use call() to get them", type(), outputs.size());
  return outputs.front();
}

Variables Module::in_scope(const Variables& inputs, const std::function<Variables()>& body) const {
  if (is_moved_from_) {
    fail("this {} has been moved from: call the reference that add_module() or add() returned",
         type());
  }
  const Module* caller = call_stack.innermost;
  if (caller != nullptr && caller != parent_) check_was_added(*caller);
  return run_fused([&] {
    const kernels::LayerScope scope(name_);
    const Entered inside(this);
    if (Recorder::tracing() != nullptr) return run_traced(inputs, body);
    Variables outputs = kernels::naming_layer_in_errors(body);
    const Entered outside(nullptr);  // A hook may call any other model.
    for (Variable& output : outputs) output = Hook::pass(*this, output);
    return outputs;
  });
}

/// A trace has made-up inputs, so it calls no hooks.
Variables Module::run_traced(const Variables& inputs,
                             const std::function<Variables()>& body) const {
  std::string path;
  for (const Module* inner = this; inner != call_stack.outermost; inner = inner->parent_) {
    // The ops of a model that stands apart, such as a loss network, count as its caller's.
    if (inner == nullptr) return kernels::naming_layer_in_errors(body);
    path.insert(0, path.empty() ? inner->name_ : inner->name_ + ".");
  }
  Recorder::tracing()->begin_call({path, type(), !parts_.empty()}, inputs);
  Variables outputs = kernels::naming_layer_in_errors(body);
  Recorder::tracing()->end_call(outputs);
  return outputs;
}

Variable Sequential::run_parts(size_t count, const Variable& x) const {
  Variable y = x;
  for (size_t i = 0; i < count; ++i) y = part(i)(y);
  return y;
}

/// It is not a whole call of the Sequential, so it runs none of the Sequential's own hooks.
Variable Sequential::run_first(size_t count, const Variable& x) const {
  for (size_t i = 0; i < count && call_stack.innermost != nullptr; ++i)
    part(i).check_was_added(*call_stack.innermost);
  const uint64_t first_node = Node::next_sequence();
  const Variables outputs = run_fused([&] {
    const Entered inside(this);
    return Variables{run_parts(count, x)};
  });
  check_outermost_call({x}, outputs, first_node);
  return outputs.front();
}

}  // namespace fovea
