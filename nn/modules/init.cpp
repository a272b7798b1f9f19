#include "nn/init.h"

#include <algorithm>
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

/// Filter i reads only channel i, at the centre of its window.
void copy_inputs_through(Tensor& weight) {
  const int64_t inputs = weight.dim(-1);
  const int64_t centre =
      weight.shape().size() == 4 ? weight.dim(1) / 2 * weight.dim(2) + weight.dim(2) / 2 : 0;
  for (int64_t i = 0; i < std::min(inputs, weight.dim(0)); ++i) {
    const std::span<float> filter = weight.rows(i, 1).mutable_values();
    std::ranges::fill(filter, 0.0F);
    filter[centre * inputs + i] = 1;
  }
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
  Tensor weight = uniform_within(shape, 1 / std::sqrt(fan_in(shape)));
  if (init == Init::Identity) copy_inputs_through(weight);
  return weight;
}

Tensor initial_bias(const Shape& weight_shape, Init init) {
  if (init != Init::Torch) return Tensor::zeros({weight_shape.front()});
  return uniform_within({weight_shape.front()}, 1 / std::sqrt(fan_in(weight_shape)));
}

}  // namespace fovea
