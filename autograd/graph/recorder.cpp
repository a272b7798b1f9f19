#include "autograd/graph/recorder.h"

#include <algorithm>
#include <utility>

#include "autograd/graph/fusion.h"
#include "kernels/runtime/layer_scope.h"
#include "tensor/random.h"

namespace fovea {
namespace {

/// In training, batchnorm moves its running statistics.
bool writes_to_input(const Op& op, size_t input) {
  const auto* norm = std::get_if<op::BatchNorm>(&op);
  return norm != nullptr && norm->training && input >= op::BatchNorm::Mean;
}

/// Null for a variable that has no memory yet.
const void* memory_of(const Variable& variable) {
  return variable.is_pending() ? nullptr : variable.value().storage_id();
}

bool is_among(const std::vector<const void*>& list, const void* memory) {
  return std::ranges::find(list, memory) != list.end();
}

/// Nothing else defers work.
Recorder* current_recorder() { return static_cast<Recorder*>(DeferredWork::current); }

}  // namespace

Recorder::Recorder(Options options) : options_(options) {
  run_deferred_work();
  current = this;
  // Moving nodes as the graph grows would take longer than recording them.
  constexpr size_t kUsualNodes = 1024;
  trace_.graph.nodes.reserve(kUsualNodes);
  trace_.variables.reserve(kUsualNodes);
}

Recorder::~Recorder() { current = outer_; }

Recorder* Recorder::active() {
  Recorder* recorder = current_recorder();
  return recorder != nullptr && !recorder->is_running_ ? recorder : nullptr;
}

Recorder* Recorder::tracing() {
  Recorder* recorder = current_recorder();
  return recorder != nullptr && recorder->options_.keeps_trace ? recorder : nullptr;
}

Variable Recorder::defer(Op op, const Variables& inputs, Shape shape) {
  if (conflicts_with_pending(op, inputs)) run_pending();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const void* memory = memory_of(inputs[i]))
      (writes_to_input(op, i) ? will_write_ : will_read_).push_back(memory);
  }
  const bool requires_grad =
      !std::holds_alternative<op::Detach>(op) && std::ranges::any_of(inputs, needs_gradient);
  std::vector<int> operands = nodes_of(inputs);
  const Variable result = Variable::pending(shape, requires_grad, trace_.graph.size());
  add_node({std::move(op), std::move(operands), std::move(shape), kernels::LayerScope::path()},
           result);
  has_pending_ = true;
  // Through a pointer that it has kept, forward() could change an input without anyone noticing.
  const auto is_exposed = [&](const Variable& input) {
    return accessed_.contains(memory_of(input));
  };
  if (!options_.keeps_trace && !accessed_.empty() && std::ranges::any_of(inputs, is_exposed))
    run_pending();
  return result;
}

/// Fusion moves ops past one another, which is only safe if none writes what another reads. That
/// can happen if one batchnorm is called twice.
bool Recorder::conflicts_with_pending(const Op& op, const Variables& inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const void* memory = memory_of(inputs[i]);
    if (memory == nullptr) continue;
    if (is_among(will_write_, memory) || (writes_to_input(op, i) && is_among(will_read_, memory)))
      return true;
  }
  return false;
}

int Recorder::add_node(GraphNode node, const Variable& variable) {
  node.call = std::max(call_, 0);
  node.no_grad = node.is_op() && NoGrad::is_active();
  trace_.graph.nodes.push_back(std::move(node));
  trace_.variables.push_back(variable);
  if (options_.keeps_trace) node_by_id_[variable.id()] = trace_.graph.size() - 1;
  return trace_.graph.size() - 1;
}

/// A variable that no recorded op made becomes a leaf.
int Recorder::node_of(const Variable& variable) {
  if (!variable) return kAbsent;
  if (const int node = variable.pending_node();
      node >= 0 && node < trace_.graph.size() && trace_.variables[node].id() == variable.id())
    return node;
  if (const auto known = node_by_id_.find(variable.id()); known != node_by_id_.end())
    return known->second;
  const Shape& shape = variable.value().shape();
  return add_node({op::Leaf{}, {}, options_.keeps_trace ? shape : Shape()}, variable);
}

std::vector<int> Recorder::nodes_of(const Variables& variables) {
  std::vector<int> nodes;
  nodes.reserve(variables.size());
  for (const Variable& variable : variables) nodes.push_back(node_of(variable));
  return nodes;
}

void Recorder::run(const Tensor* accessed) {
  if (is_running_) return;
  if (accessed == nullptr) return run_pending();
  const void* memory = accessed->storage_id();
  const bool is_in_use = is_among(will_read_, memory) || is_among(will_write_, memory);
  accessed_.insert(memory);
  if (options_.keeps_trace)
    trace_.accesses.push_back(
        {*accessed, kernels::LayerScope::path(), accessed->version(), is_in_use});
  if (is_in_use) run_pending();
}

void Recorder::run_pending() {
  if (!std::exchange(has_pending_, false)) return;
  const auto finish_running = [this](Recorder*) {
    is_running_ = false;
    will_read_.clear();
    will_write_.clear();
    if (options_.keeps_trace) return;
    trace_.graph.nodes.clear();
    trace_.variables.clear();
  };
  const std::unique_ptr<Recorder, decltype(finish_running)> even_after_errors(this, finish_running);
  is_running_ = true;
  const WithGrad with_grad;  // Each node knows whether it was recorded under NoGrad.
  const kernels::LayerScope outside(kernels::LayerScope::kOutsideAll);
  if (options_.fuses) fuse(trace_.graph, trace_.variables);
  interpret();
}

void Recorder::interpret() {
  const Graph& graph = trace_.graph;
  Interpreter interpreter(graph, Variables(graph.size()));
  std::vector<int> pending;
  for (int node = 0; node < graph.size(); ++node) {
    Variable& variable = trace_.variables[node];
    if (variable.is_pending()) pending.push_back(node);
    // Without this handle, a value is freed as early as it would be if its op had run at once.
    const bool is_kept = options_.keeps_trace || (variable.is_pending() && variable.is_shared());
    Variable handle = is_kept ? variable : std::move(variable);
    if (!handle.is_pending()) interpreter.set(node, std::move(handle));
  }
  for (const int node : pending) {
    const GraphNode& what = graph.nodes[node];
    if (what.as<op::Input>() != nullptr) {
      Random random(
          {static_cast<uint64_t>(node), static_cast<uint64_t>(element_count(what.shape))});
      interpreter.set(node, random.uniform_tensor(what.shape, 0, 1).to(input_device_));
    } else {
      const kernels::LayerScope scope(what.layer);
      kernels::naming_layer_in_errors([&] { interpreter.run(node); });
    }
    interpreter.hold(node);
    const Variable result = interpreter.take(node);
    if (trace_.variables[node]) trace_.variables[node].fulfil(result);
    if (options_.keeps_trace) keep_saved(node, result);
  }
}

Variable Recorder::add_input(const Shape& shape, Device device) {
  element_count(shape);  // It refuses sizes that no tensor can have.
  input_device_ = device;
  const Variable input = Variable::pending(shape, /*requires_grad=*/false, trace_.graph.size());
  trace_.graph.inputs.push_back(add_node({op::Input{}, {}, shape}, input));
  has_pending_ = true;
  return input;
}

void Recorder::begin_call(ModuleCall call, const Variables& inputs) {
  call.inputs = nodes_of(inputs);
  std::erase(call.inputs, kAbsent);  // Such as a residual that a block does not have.
  call.first_node = trace_.graph.size();
  call.parent = std::exchange(call_, static_cast<int>(trace_.graph.calls.size()));
  trace_.graph.calls.push_back(std::move(call));
}

void Recorder::end_call(const Variables& outputs) {
  ModuleCall& call = trace_.graph.calls[call_];
  call.outputs = nodes_of(outputs);
  call.end_node = trace_.graph.size();
  call_ = call.parent;
}

void Recorder::note_result(std::string_view name, const Variables& inputs, const Variable& result) {
  if (is_running_) return;  // One of Fovea's ops, which has its node already.
  GraphNode node{op::Custom{std::string(name)}, nodes_of(inputs), result.shape(),
                 kernels::LayerScope::path()};
  keep_saved(add_node(std::move(node), result), result);
}

void Recorder::keep_saved(int node, const Variable& result) {
  for (auto& [name, tensor] : std::exchange(saved_, {})) {
    if (name.empty()) name = tensor.storage_id() == memory_of(result) ? "output" : "input";
    if (result.requires_grad()) trace_.saved[node].emplace_back(name, tensor);
  }
}

Trace Recorder::finish(Variables outputs, bool runs) {
  trace_.graph.outputs = nodes_of(outputs);
  if (std::ranges::count(trace_.graph.outputs, kAbsent) > 0) fail("forward() returned no variable");
  if (!runs) outputs.clear();
  const auto is_awaited = [](const Variable& one) { return one.is_pending() && one.is_shared(); };
  if (runs || std::ranges::any_of(trace_.variables, is_awaited)) run_pending();
  has_pending_ = false;
  return std::move(trace_);
}

}  // namespace fovea
