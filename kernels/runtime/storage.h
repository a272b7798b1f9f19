// Storage types: how dispatch gives a variant the ones that it takes,
// and the weights' rounded copy.
#pragma once

#include "kernels/op.h"
#include "kernels/runtime/precision.h"

namespace fovea::kernels {

/// F32 where a 16-bit type meets another, and else the type of `a`.
DType common_type(DType a, DType b);

/// The key of the Shadow that holds weights rounded to a precision, in their own layout.
inline std::vector<int64_t> rounded_key(Precision precision) {
  return {static_cast<int64_t>(precision)};
}

/// That shadow of F32 weights, for a 16-bit type. The optimiser keeps it up to date.
Tensor rounded_weights(const Tensor& weights, DType dtype);

bool needs_casts(const Operands& operands, bool takes_16_bits);

/// Replaces each operand that has the wrong type for a variant with a cast copy.
class Casts {
 public:
  /// To ask a variant whether it supports a call, the copies need no values.
  enum class Values : uint8_t { Copied, LeftOut };

  Casts(const Operands& operands, bool takes_16_bits, Values values = Values::Copied);

  /// Puts the originals back, and casts the results into them.
  void undo();

 private:
  struct Replaced {
    Tensor* operand;
    Tensor original;
    bool is_output;
  };

  std::vector<Replaced> replaced_;
};

/// For examples and benchmarks: turns a call on F32 tensors into one on a storage type.
void store_in(DType storage, const std::vector<Tensor*>& tensors);

}  // namespace fovea::kernels
