// Loss scaling, without the host. Small gradients vanish when they are rounded to fp16, so the loss
// is multiplied by a scale that is kept as large as it can be without the large ones overflowing.
#pragma once

#include "kernels/op.h"

namespace fovea::kernels {

/// Sets the flag to 1 if any value is not finite, and otherwise leaves it.
struct FindOverflow {
  static constexpr const char* kName = "find_overflow";

  std::vector<Tensor> gradients;
  Tensor flag;  ///< One I32.

  Operands operands();
  void reference() const;
  static FindOverflow example(Example& draw);
};

/// Halves the scale after an overflow, doubles it after a long run without, and clears the flag.
struct AdjustLossScale {
  static constexpr const char* kName = "adjust_loss_scale";
  static constexpr int32_t kStepsBeforeGrowth = 500;
  static constexpr float kLargest = 0x1p24F;

  template <class T>
  FOVEA_HOST_DEVICE static void adjust(T& scale, int32_t& good_steps, int32_t& flag) {
    good_steps = flag != 0 ? 0 : good_steps + 1;
    if (flag != 0) scale /= 2;
    if (good_steps == kStepsBeforeGrowth) {
      if (scale < kLargest) scale *= 2;
      good_steps = 0;
    }
    flag = 0;
  }

  Tensor scale;
  Tensor good_steps;  ///< One I32.
  Tensor flag;        ///< One I32.

  Operands operands() { return {{}, {&scale, &good_steps, &flag}}; }
  void reference() const;
  static AdjustLossScale example(Example& draw);
};

}  // namespace fovea::kernels
