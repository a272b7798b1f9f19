#include "nn/init.h"

#include <cmath>

namespace fovea {
namespace {

int blank_scopes = 0;

double fan_in(const Shape& shape) {
  return static_cast<double>(element_count(shape)) / static_cast<double>(shape.front());
}

double fan_out(const Shape& shape) {
  return static_cast<double>(element_count(shape)) / static_cast<double>(shape.back());
}

Tensor uniform_within(Shape shape, double bound) {
  return module_random().uniform_tensor(std::move(shape), -bound, bound);
}

}  // namespace

Random& module_random() {
  static Random random({0});
  return random;
}

void seed_modules(uint64_t seed) { module_random() = Random({seed}); }

BlankWeights::BlankWeights() { ++blank_scopes; }
BlankWeights::~BlankWeights() { --blank_scopes; }

Tensor initial_weight(const Shape& shape, Init init) {
  if (blank_scopes > 0) return Tensor::empty(shape);
  if (init == Init::He)
    return module_random().normal_tensor(shape, 0, std::sqrt(2 / fan_out(shape)));
  if (init == Init::Glorot) {
    return uniform_within(shape, std::sqrt(6 / (fan_in(shape) + fan_out(shape))));
  }
  return uniform_within(shape, 1 / std::sqrt(fan_in(shape)));
}

Tensor initial_bias(const Shape& weight_shape, Init init) {
  if (init != Init::Torch) return Tensor::zeros({weight_shape.front()});
  return uniform_within({weight_shape.front()}, 1 / std::sqrt(fan_in(weight_shape)));
}

}  // namespace fovea
