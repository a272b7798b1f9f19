#include "kernels/runtime/storage.h"

#include <algorithm>
#include <utility>

#include "kernels/copy/copy.h"
#include "tensor/memory/shadow.h"

namespace fovea::kernels {
namespace {

[[maybe_unused]] const bool tensors_can_cast = [] {
  Tensor::set_device_cast([](const Tensor& from, const Tensor& to) { broadcast(from, {to}); });
  return true;
}();

DType storage_of(const Operands& operands) {
  if (operands.storage) return *operands.storage;
  for (const Tensor* activation : operands.activations) {
    if (*activation) return activation->dtype();
  }
  return DType::F32;
}

DType wanted_type(const Tensor* tensor, const Operands& operands, bool takes_16_bits) {
  const auto is_among = [&](const auto& list) { return std::ranges::count(list, tensor) > 0; };
  if (takes_16_bits && is_among(operands.any_type)) return tensor->dtype();
  const bool is_float = at_least_32_bits(tensor->dtype()) == DType::F32;
  if (takes_16_bits && is_float && is_among(operands.activations)) return storage_of(operands);
  return at_least_32_bits(tensor->dtype());
}

}  // namespace

DType common_type(DType a, DType b) { return a == b ? a : at_least_32_bits(a); }

Tensor rounded_weights(const Tensor& weights, DType dtype) {
  const Precision precision = dtype == DType::BF16 ? Precision::Bf16 : Precision::Fp16;
  const auto cast = [](const Tensor& from, const Tensor& to) {
    to.reshape(from.shape()).copy_from(from);
  };
  // The shadow may have been made for a view of these weights that has another shape.
  return Shadow::of(weights, {rounded_key(precision), weights.shape(), dtype, cast})
      .reshape(weights.shape());
}

bool needs_casts(const Operands& operands, bool takes_16_bits) {
  const auto is_wrong = [&](const Tensor* tensor) {
    return *tensor && tensor->dtype() != wanted_type(tensor, operands, takes_16_bits);
  };
  return std::ranges::any_of(operands.inputs, is_wrong) ||
         std::ranges::any_of(operands.outputs, is_wrong);
}

// Outputs are copied in as well as out, because a kernel may add to them, or write only a part.
Casts::Casts(const Operands& operands, bool takes_16_bits, Values values) {
  for (const auto* tensors : {&operands.inputs, &operands.outputs}) {
    for (Tensor* tensor : *tensors) {
      const DType dtype = wanted_type(tensor, operands, takes_16_bits);
      if (!*tensor || tensor->dtype() == dtype) continue;
      const Tensor copy = values == Values::Copied
                              ? tensor->to(dtype)
                              : Tensor::empty(tensor->shape(), tensor->device(), dtype);
      replaced_.push_back({tensor, std::exchange(*tensor, copy), tensors == &operands.outputs});
    }
  }
}

void Casts::undo() {
  for (auto& [operand, original, is_output] : std::exchange(replaced_, {})) {
    if (is_output) original.copy_from(*operand);
    *operand = original;
  }
}

void store_in(DType storage, const std::vector<Tensor*>& tensors) {
  for (Tensor* tensor : tensors) {
    if (*tensor) *tensor = tensor->to(storage);
  }
}

}  // namespace fovea::kernels
