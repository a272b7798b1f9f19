#include "nn/moving_average.h"

#include <set>

#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/ops/binary/binary.h"
#include "tensor/error.h"

namespace fovea {

MovingAverage::MovingAverage(const Module& network, double decay)
    : network_(network), decay_(decay) {
  const bool is_valid = decay >= 0 && decay < 1;
  if (!is_valid) fail("a moving average's decay must be from 0 to under 1, not {}", decay);
  for (const auto& [name, tensor] : network_tensors()) average_[name] = tensor.clone();
}

NamedTensors MovingAverage::network_tensors() const {
  NamedTensors tensors;
  std::set<const void*> seen;
  for (const auto& [name, tensor] : network_.live_tensors()) {
    if (is_floating(tensor.dtype()) && seen.insert(tensor.raw_data()).second)
      tensors[name] = tensor;
  }
  return tensors;
}

void MovingAverage::update() {
  const auto share = static_cast<float>(1 - decay_);
  for (const auto& [name, tensor] : network_tensors()) {
    // Moving by a share of the gap leaves a frozen tensor exactly as it is.
    const Tensor& average = average_.at(name);
    const Tensor gap = average.empty_like();
    kernels::run(kernels::Binary{kernels::BinaryKind::Subtract, tensor, average, {gap}});
    kernels::broadcast(gap, {average, /*accumulate=*/true}, share);
  }
}

void MovingAverage::swap() {
  for (auto& [name, tensor] : network_tensors()) {
    const Tensor before = tensor.clone();
    tensor.copy_from(average_.at(name));
    average_.at(name).copy_from(before);
  }
}

void MovingAverage::load_state(const NamedTensors& state) {
  for (auto& [name, average] : average_) {
    if (!state.contains(name)) fail("the moving average's tensor '{}' is missing", name);
    average.copy_from(state.at(name));
  }
}

}  // namespace fovea
