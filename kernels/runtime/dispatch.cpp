#include "kernels/dispatch.h"

#include <optional>

#include "kernels/runtime/card.h"
#include "kernels/runtime/doctor.h"
#include "tensor/error.h"
#include "tensor/memory/backend.h"

namespace fovea::kernels {

Placement find_placement(std::string_view op, const Operands& operands) {
  std::optional<Device> device;
  std::optional<DType> floating;
  for (const auto* tensors : {&operands.inputs, &operands.outputs}) {
    for (const Tensor* tensor : *tensors) {
      if (!*tensor) continue;
      if (device && device != tensor->device()) {
        fail("{}: one tensor is on {} and another on {}; move them with to()", op,
             to_string(*device), to_string(tensor->device()));
      }
      device = tensor->device();
      if (!is_floating(tensor->dtype())) continue;
      const DType wide = at_least_32_bits(tensor->dtype());
      if (floating && floating != wide) fail("{}: F32 and F64 tensors are mixed", op);
      floating = wide;
    }
  }
  if (!device) fail("{}: the call has no tensors", op);
  const bool is_double = floating == DType::F64;
  if (is_double && device != Device::Cpu) fail("{}: F64 runs only on the CPU", op);
  if (device == Device::Cuda) vet_gpu_once();
  return {*device, is_double};
}

int64_t bytes_of(const Operands& operands) {
  size_t bytes = 0;
  for (const auto* tensors : {&operands.inputs, &operands.outputs}) {
    for (const Tensor* tensor : *tensors) bytes += tensor->bytes();
  }
  return static_cast<int64_t>(bytes);
}

CallHook& call_hook() {
  static CallHook hook;
  return hook;
}

std::string shapes_of(const Operands& operands) {
  constexpr size_t kMostListed = 4;
  std::vector<Shape> shapes;
  int64_t values = 0;
  for (const auto* tensors : {&operands.inputs, &operands.outputs}) {
    for (const Tensor* tensor : *tensors) {
      if (!*tensor) continue;
      values += tensor->size();
      if (std::ranges::count(shapes, tensor->shape()) == 0) shapes.push_back(tensor->shape());
    }
  }
  std::string text = shapes.size() > kMostListed ? fmt::format("{} values ", values) : "";
  for (size_t i = 0; i < shapes.size() && shapes.size() <= kMostListed; ++i)
    text += to_string(shapes[i]) + " ";
  return fmt::format("{}{}", text, to_string(chosen_precision().value_or(Precision::Fp32)));
}

LaunchHook& launch_hook() {
  static LaunchHook hook;
  return hook;
}

void launch_in_context(const VariantId& id, Cost cost, const std::function<int64_t()>& workspace,
                       const std::function<void(const Context&)>& launch) {
  const auto launch_now = [&] {
    const ProfilerRange of_op(id.op);
    const ProfilerRange of_variant(id.variant);
    const int64_t floats = workspace();
    const Tensor scratch = floats > 0 ? Tensor::empty({floats}, id.device) : Tensor();
    try {
      launch({.stream = backend(id.device).stream(),
              .workspace = scratch.data(),
              .bytes = cost.bytes});
    } catch (const Error& error) {
      fail("{} ({} on {}): {}", id.op, id.variant, to_string(id.device), error.what());
    }
  };
  if (!launch_hook()) return launch_now();
  launch_hook()(id, cost, launch_now);
}

void widen(const Operands& operands) {
  for (const auto* tensors : {&operands.inputs, &operands.outputs}) {
    for (Tensor* tensor : *tensors) {
      if (!*tensor) continue;
      const bool is_float = at_least_32_bits(tensor->dtype()) == DType::F32;
      *tensor = is_float ? tensor->to(DType::F64) : tensor->clone();
    }
  }
}

void narrow(const Operands& wide, const Operands& original) {
  for (size_t i = 0; i < wide.outputs.size(); ++i) {
    Tensor& output = *original.outputs[i];
    if (output) output.copy_from(wide.outputs[i]->to(output.dtype()));
  }
}

}  // namespace fovea::kernels
