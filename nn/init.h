// Starting values for parameters.
#pragma once

#include "tensor/random.h"

namespace fovea {

enum class Init : uint8_t {
  Torch,   ///< PyTorch's default: weights and biases uniform within 1 / sqrt(fan in).
  Glorot,  ///< Keras's default: uniform within sqrt(6 / (fan in + fan out)), and zero biases.
  He,      ///< torchvision's for convolutions: normal with variance 2 / fan out, and zero biases.
  /// As Torch, but the first filters each copy one input channel, so that a deep network starts
  /// as a shallow one. Biases are zero.
  Identity,
};

/// Modules built from here on draw their weights and dropout masks from this seed. It starts at 0.
void seed_modules(uint64_t seed);
Random& module_random();

/// While one lives, new layers' weights are left undrawn, which saves seconds for a large network
/// that is about to be loaded.
class BlankWeights {
 public:
  BlankWeights();
  BlankWeights(const BlankWeights&) = delete;
  BlankWeights& operator=(const BlankWeights&) = delete;
  ~BlankWeights();
};

/// `shape` is [out, in], or [out, height, width, in].
Tensor initial_weight(const Shape& shape, Init init);
Tensor initial_bias(const Shape& weight_shape, Init init);

}  // namespace fovea
