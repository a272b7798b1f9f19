#include "nn/inspection/trace.h"

namespace fovea {
namespace {

/// Ops that run in training mode move batchnorm's statistics, and forward() may write to a buffer
/// or replace it. This puts them all back.
class SlotBackup {
 public:
  explicit SlotBackup(Module& network) {
    network.for_each_module([this](const Module& module) {
      for (const Module::Slot& slot : module.own_slots()) {
        const Tensor& tensor = slot.variable->value();
        const bool is_buffer = slot.role != Module::Role::Parameter;
        if (tensor)
          slots_.push_back(
              {slot.variable, tensor, tensor.version(), is_buffer ? tensor.clone() : Tensor()});
      }
    });
  }

  /// Returns the tensors that had been replaced.
  std::vector<Tensor> restore() {
    std::vector<Tensor> replaced;
    for (auto& [variable, tensor, version, copy] : slots_) {
      if (copy && tensor.version() != version) tensor.copy_from(copy);
      if (!*variable || variable->value().storage_id() == tensor.storage_id()) continue;
      variable->set_value(tensor);
      replaced.push_back(tensor);
    }
    return replaced;
  }

 private:
  struct Kept {
    Variable::Binding variable;
    Tensor tensor;
    int64_t version;
    Tensor copy;
  };

  std::vector<Kept> slots_;
};

Trace record_call(Module& module, const std::vector<Shape>& shapes, const TraceOptions& options) {
  const Device device = module.device();
  Recorder recorder({.fuses = options.fuses, .keeps_trace = true});
  Variables inputs;
  for (const Shape& shape : shapes) inputs.push_back(recorder.add_input(shape, device));
  Variables outputs = module.call(inputs);
  inputs.clear();
  return recorder.finish(std::move(outputs), options.runs);
}

}  // namespace

Trace trace(Module& module, const std::vector<Shape>& inputs, const TraceOptions& options) {
  SlotBackup backup(module);
  try {
    Trace result = record_call(module, inputs, options);
    for (const Tensor& tensor : backup.restore())
      result.accesses.push_back({tensor, "", tensor.version()});
    return result;
  } catch (...) {
    backup.restore();
    throw;
  }
}

Shape output_shape(Module& module, const Shape& input) {
  const Inference inference(module);
  const Graph graph = trace(module, {input}).graph;
  return graph.nodes[graph.outputs.front()].shape;
}

}  // namespace fovea
