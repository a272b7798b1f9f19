#include "nn/inspection/trace.h"

namespace fovea {
namespace {

/// Ops that run in training mode move batchnorm's statistics and dropout's counter. This puts them
/// back.
class BufferBackup {
 public:
  explicit BufferBackup(Module& network) {
    network.for_each_module([this](const Module& module) {
      for (const Module::Slot& slot : module.own_slots()) {
        const Tensor& tensor = slot.variable->value();
        if (tensor && slot.role != Module::Role::Parameter && module.is_training())
          buffers_.push_back({tensor, tensor.version(), tensor.clone()});
      }
    });
  }

  void restore() {
    for (auto& [tensor, version, copy] : buffers_) {
      if (tensor.version() != version) tensor.copy_from(copy);
    }
  }

 private:
  struct Buffer {
    Tensor tensor;
    int64_t version;
    Tensor copy;
  };

  std::vector<Buffer> buffers_;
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
  BufferBackup backup(module);
  try {
    Trace result = record_call(module, inputs, options);
    backup.restore();
    return result;
  } catch (...) {
    backup.restore();
    throw;
  }
}

}  // namespace fovea
