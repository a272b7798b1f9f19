#pragma once

#include "kernels/op.h"

namespace fovea::kernels {

/// Writes 0 with the given probability, and 1 / (1 - probability) otherwise. Each value is a hash
/// of the seed, the counter and its own index, so every device and thread count draws the same
/// mask. The counter is a tensor so that a recorded step can draw a new mask when it is replayed.
struct DropoutMask {
  static constexpr const char* kName = "dropout_mask";

  float probability;
  uint64_t seed;
  Tensor counter;  ///< One I64.
  Tensor mask;

  /// Hashes below this are dropped. They have 31 bits, for vector units that compare signed.
  int32_t threshold() const { return static_cast<int32_t>(probability * 0x1p31); }
  float kept_value() const { return 1 / (1 - probability); }

  Operands operands() { return {{&counter}, {&mask}, {&mask}}; }
  void reference() const;
  static DropoutMask example(Example& draw);
};

/// The multipliers of MurmurHash3's finaliser, in which every input bit sways every output bit.
constexpr uint32_t kMixFirst = 0x85EBCA6B;
constexpr uint32_t kMixSecond = 0xC2B2AE35;

FOVEA_HOST_DEVICE constexpr uint32_t mix(uint32_t bits) {
  bits = (bits ^ (bits >> 16)) * kMixFirst;
  bits = (bits ^ (bits >> 13)) * kMixSecond;
  return bits ^ (bits >> 16);
}

struct DropoutKey {
  FOVEA_HOST_DEVICE DropoutKey(uint64_t seed, int64_t counter)
      : inner(mix(static_cast<uint32_t>(seed) + mix(static_cast<uint32_t>(counter)))),
        outer(mix(static_cast<uint32_t>(seed >> 32) + inner)) {}

  FOVEA_HOST_DEVICE int32_t hash(int64_t index) const {
    return static_cast<int32_t>(mix(mix(static_cast<uint32_t>(index) + inner) ^ outer) >> 1);
  }

  uint32_t inner;
  uint32_t outer;
};

}  // namespace fovea::kernels
