// Between Fovea's fp32 tensors and a library's own, which may be 16-bit and have padded channels.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/cuda/launch.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// `theirs` has the sizes of `ours`, but for more channels or a larger first axis.
struct Conversion {
  FOVEA_HOST_DEVICE bool is_narrow() const {
    return precision == Precision::Bf16 || precision == Precision::Fp16;
  }
  bool changes_nothing() const { return !is_narrow() && ours.size() == theirs.size(); }
  int64_t floats() const { return ceil_div(theirs.size(), is_narrow() ? 2 : 1); }

  Precision precision;
  Nhwc ours;
  Nhwc theirs;
};

struct Finishing {
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation = {};
};

/// The padding is zeros.
void convert_to_library(const Conversion& conversion, const float* from, float* to,
                        const Context& context);
/// `from` may be `to`, if the conversion changes nothing.
void convert_from_library(const Conversion& conversion, const float* from,
                          const Finishing& finishing, OutputView<float> to, const Context& context);

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
