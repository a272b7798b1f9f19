#include "tensor/random.h"

#include <cmath>
#include <numbers>

namespace fovea {

Random::Random(std::initializer_list<uint64_t> keys) {
  for (const uint64_t key : keys) state_ = bits() ^ key;
  state_ = bits();
}

uint64_t Random::bits() {
  state_ += 0x9E3779B97F4A7C15;
  uint64_t mixed = state_;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

int64_t Random::integer(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
}

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
}

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));  // Box-Muller
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

Tensor Random::uniform_tensor(Shape shape, double low, double high) {
  Tensor tensor = Tensor::empty(std::move(shape));
  for (float& value : tensor.mutable_values()) value = static_cast<float>(uniform(low, high));
  return tensor;
}

Tensor Random::normal_tensor(Shape shape, double mean, double deviation) {
  Tensor tensor = Tensor::empty(std::move(shape));
  for (float& value : tensor.mutable_values()) {
    value = static_cast<float>(mean + deviation * normal());
  }
  return tensor;
}

}  // namespace fovea
