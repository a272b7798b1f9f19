#include "models/graphs/graph_module.h"

#include <algorithm>

#include "kernels/copy/copy.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr int64_t kMostValuesInResult = int64_t{1} << 30;
constexpr size_t kMostAxesInResult = 8;

class GraphModule;

/// One mode's graph, with its names looked up.
struct LinkedGraph {
  Graph graph;
  std::vector<std::pair<int, Variable::Binding>> leaves = {};
  std::vector<const GraphModule*> modules = {};    ///< For each call. The network's own is null.
  std::vector<std::vector<int>> inner_calls = {};  ///< For each call.
};

/// What all the modules of one network share.
struct Program {
  LinkedGraph evaluation;
  LinkedGraph training;
  bool has_free_size;
};

class GraphModule : public Module {
 public:
  GraphModule(std::shared_ptr<const Program> program, std::string path, std::string type)
      : program_(std::move(program)), path_(std::move(path)), type_(std::move(type)) {}

  std::string type() const override { return type_; }

  using Module::add_buffer;
  using Module::add_module;
  using Module::add_parameter;
  using Module::add_transient;

 protected:
  Variables forward_many(const Variables& inputs) override { return interpret(inputs, 0); }

 private:
  const LinkedGraph& graph_of_mode() const {
    return is_training() ? program_->training : program_->evaluation;
  }

  /// A module that the network calls several times may run other ops each time. `turn` says which.
  Variables interpret(const Variables& inputs, ptrdiff_t turn) const {
    const LinkedGraph& linked = graph_of_mode();
    const std::vector<ModuleCall>& calls = linked.graph.calls;
    const auto call = std::ranges::find_if(
        calls, [&](const ModuleCall& one) { return one.path == path_ && turn-- == 0; });
    if (call == calls.end())
      fail("the saved network never calls this {} in its present mode", type_);
    if (inputs.size() != call->inputs.size())
      fail("{} takes {} inputs, and was given {}", type_, call->inputs.size(), inputs.size());

    Interpreter interpreter(linked.graph, Variables(linked.graph.nodes.size()));
    for (const auto& [node, binding] : linked.leaves) interpreter.set(node, *binding);
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_size(linked.graph.nodes[call->inputs[i]], inputs[i]);
      interpreter.set(call->inputs[i], inputs[i]);
    }
    // Modules' inputs and outputs must outlive their last use by an op.
    for (const ModuleCall& any : calls) {
      for (const auto* nodes : {&any.inputs, &any.outputs}) {
        for (const int node : *nodes) interpreter.hold(node);
      }
    }
    return run_call(linked, static_cast<int>(call - calls.begin()), interpreter);
  }

  void check_size(const GraphNode& node, const Variable& input) const {
    if (node.as<op::Input>() == nullptr || program_->has_free_size) return;
    Shape wanted = node.shape;
    wanted[0] = input.dim(0);
    if (input.shape() != wanted) {
      fail(
          "this network's graph holds only for the size that it was saved with, so its input must "
          "be {}, not {}",
          to_string(wanted), to_string(input.shape()));
    }
  }

  static Variables take_all(Interpreter& interpreter, const std::vector<int>& nodes) {
    Variables values(nodes.size());
    std::ranges::transform(nodes, values.begin(), [&](int node) { return interpreter.take(node); });
    return values;
  }

  /// Runs this module's own nodes, and those of the modules inside it as calls of those modules.
  Variables run_call(const LinkedGraph& linked, int index, Interpreter& interpreter) const {
    const ModuleCall& call = linked.graph.calls[index];
    int next = call.first_node;
    for (const int inner_index : linked.inner_calls[index]) {
      const ModuleCall& inner = linked.graph.calls[inner_index];
      const GraphModule& module = *linked.modules[inner_index];
      run_nodes(linked, next, inner.first_node, interpreter);
      const Variables inputs = take_all(interpreter, inner.inputs);
      const Variables outputs = module.in_scope(inputs, [&] {
        if (&module.graph_of_mode() == &linked)
          return module.run_call(linked, inner_index, interpreter);
        // It has a mode of its own, as a frozen layer has inside a block that trains.
        const auto first = linked.modules.begin();
        return module.interpret(inputs, std::count(first, first + inner_index, &module));
      });
      if (outputs.size() != inner.outputs.size())
        fail("{} has other outputs in its other mode", module.type_);
      // A hook may have put an op of its own after them.
      for (size_t i = 0; i < outputs.size(); ++i) interpreter.replace(inner.outputs[i], outputs[i]);
      next = inner.end_node;
    }
    run_nodes(linked, next, call.end_node, interpreter);
    return take_all(interpreter, call.outputs);
  }

  void run_nodes(const LinkedGraph& linked, int first, int end, Interpreter& interpreter) const {
    for (int index = first; index < end; ++index) {
      const GraphNode& node = linked.graph.nodes[index];
      if (!node.is_op()) continue;
      Op op = node.op;
      auto* norm = std::get_if<op::BatchNorm>(&op);
      if (norm != nullptr && is_training() && !measures_statistics() &&
          has_running_statistics(node))
        norm->training = false;
      const Shape& shape = interpreter.run(index, op).shape();
      if (shape.size() > kMostAxesInResult) fail("a result has over {} axes", kMostAxesInResult);
      element_count(shape);  // It refuses sizes that no tensor can have.
    }
  }

  static bool has_running_statistics(const GraphNode& norm) {
    return norm.inputs.size() > op::BatchNorm::Mean && norm.inputs[op::BatchNorm::Mean] != kAbsent;
  }

  std::shared_ptr<const Program> program_;
  std::string path_;
  std::string type_;
};

class Builder {
 public:
  Builder(const NetworkDescription& description, const NamedTensors& tensors)
      : description_(description),
        tensors_(tensors),
        paths_(description.paths()),
        program_(std::make_shared<Program>(Program{
            {description.evaluation}, {description.training}, description.has_free_size})) {}

  GraphModule make_module(size_t part) const {
    return {program_, paths_[part], description_.parts[part].type};
  }

  /// `add_part` adds a module to the network itself. `root` is null if that is a Sequential.
  void fill(Module& network, GraphModule* root,
            const std::function<GraphModule&(std::string, GraphModule)>& add_part) {
    modules_ = {root};
    for (size_t i = 1; i < paths_.size(); ++i) {
      const auto& [parent, name, type] = description_.parts[i];
      modules_.push_back(parent == 0 ? &add_part(name, make_module(i))
                                     : &modules_[parent]->add_module(name, make_module(i)));
      if (!by_path_.emplace(paths_[i], modules_.back()).second)
        fail("two modules have the path '{}'", paths_[i]);
    }
    for (const NetworkDescription::Slot& slot : description_.slots) add_slot(slot);
    add_constants(owner(root != nullptr ? 0 : 1));
    link(program_->evaluation);
    link(program_->training);
    check_shapes(network);
  }

 private:
  GraphModule& owner(size_t part) const {
    if (part >= modules_.size() || modules_[part] == nullptr)
      fail("its Sequential has tensors of its own, or no parts");
    return *modules_[part];
  }

  /// A copy on the CPU, in Fovea's layout.
  static Tensor stored_value(const Tensor& stored, const std::vector<int>& file_order) {
    const Tensor value = is_floating(stored.dtype()) ? stored.to(Device::Cpu).to(DType::F32)
                                                     : stored.to(Device::Cpu);
    return file_order.empty() ? value.clone()
                              : kernels::permute(value, kernels::inverse_order(file_order));
  }

  void add_slot(const NetworkDescription::Slot& slot) {
    const std::string name = joined_path(paths_[slot.part], slot.name);
    if (!tensors_.contains(name)) fail("tensor '{}' is missing", name);
    const Tensor value = stored_value(tensors_.at(name), slot.file_order);
    GraphModule& module = owner(slot.part);
    Variable member = slot.is_parameter ? module.add_parameter(slot.name, value, slot.file_order)
                                        : module.add_buffer(slot.name, value);
    if (slot.tied_to != kAbsent) member = members_[slot.tied_to];
    members_.push_back(member);
    if (!bindings_.emplace(name, member.bindings().front()).second)
      fail("two tensors have the name '{}'", name);
  }

  /// As transients, they follow the network to its device.
  void add_constants(GraphModule& module) {
    NamedTensors constants = description_.constants;
    constants[std::string(kDropoutCounter)] = Tensor::zeros({}, Device::Cpu, DType::I64);
    for (const auto& [name, value] : constants)
      bindings_[name] = module.add_transient(name, stored_value(value, {})).bindings().front();
  }

  void link(LinkedGraph& linked) const {
    for (int index = 0; index < linked.graph.size(); ++index) {
      GraphNode& node = linked.graph.nodes[index];
      if (auto* dropout = node.as<op::Dropout>()) dropout->seed = new_dropout_seed();
      const auto* leaf = node.as<op::Leaf>();
      if (leaf == nullptr) continue;
      if (!bindings_.contains(leaf->tensor))
        fail("its graph uses a tensor '{}' that it lacks", leaf->tensor);
      linked.leaves.emplace_back(index, bindings_.at(leaf->tensor));
    }
    linked.inner_calls.resize(linked.graph.calls.size());
    linked.modules = {nullptr};
    for (int index = 1; index < std::ssize(linked.graph.calls); ++index) {
      const ModuleCall& call = linked.graph.calls[index];
      if (!by_path_.contains(call.path))
        fail("its graph calls a module '{}' that it lacks", call.path);
      linked.modules.push_back(by_path_.at(call.path));
      linked.inner_calls[call.parent].push_back(index);
    }
  }

  /// A trace runs every op's check of its shapes, and allocates nothing.
  void check_shapes(Module& network) const {
    std::vector<Shape> inputs = description_.input_shapes();
    const auto check_mode = [&](int64_t batch) {
      for (Shape& shape : inputs) shape[0] = batch;
      for (const GraphNode& node : trace(network, inputs).graph.nodes) {
        if (node.is_op() && element_count(node.shape) > kMostValuesInResult * batch)
          fail("its graph has a result of {}, which is over the limit of 2^30 values a sample",
               to_string(node.shape));
      }
    };
    check_mode(2);
    const EvaluationMode mode(network);
    check_mode(1);
  }

  const NetworkDescription& description_;
  const NamedTensors& tensors_;
  std::vector<std::string> paths_;
  std::shared_ptr<Program> program_;
  std::vector<GraphModule*> modules_;
  std::map<std::string, const GraphModule*> by_path_;
  Variables members_;
  std::map<std::string, Variable::Binding> bindings_;
};

}  // namespace

std::unique_ptr<Module> build_network(const NetworkDescription& description,
                                      const NamedTensors& tensors) {
  Builder builder(description, tensors);
  auto network = std::make_unique<GraphModule>(builder.make_module(0));
  builder.fill(*network, network.get(), [&](std::string name, GraphModule part) -> GraphModule& {
    return network->add_module(std::move(name), std::move(part));
  });
  return network;
}

Sequential build_sequential(const NetworkDescription& description, const NamedTensors& tensors) {
  Sequential network;
  Builder(description, tensors)
      .fill(network, nullptr, [&](std::string name, GraphModule part) -> GraphModule& {
        return network.add(std::move(name), std::move(part));
      });
  return network;
}

}  // namespace fovea
