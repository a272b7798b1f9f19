#pragma once

#include "kernels/op.h"

namespace fovea::kernels {

/// Adds one to each counter. Step counts live on the device,
/// so that a step needs nothing from the host.
struct Increment {
  static constexpr const char* kName = "increment";

  Tensor counters;     ///< I64
  Tensor unless = {};  ///< One I32; optional. If it is not 0, nothing is counted.

  Operands operands() { return {{&unless}, {&counters}}; }
  void reference() const;
  static Increment example(Example& draw);
};

}  // namespace fovea::kernels
