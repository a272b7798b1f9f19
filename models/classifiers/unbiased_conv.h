#pragma once

#include "nn/layers.h"

namespace fovea {

/// It keeps the size, but for its stride. It has no bias, which the batchnorm after it would
/// cancel.
inline Conv2d unbiased_conv(int64_t inputs, int64_t outputs, int64_t window, int64_t stride = 1,
                            int64_t groups = 1) {
  // He's fan-out counts every output channel, of which a depthwise input reaches only one.
  const Init init = groups == inputs && groups > 1 ? Init::Torch : Init::He;
  return {inputs,
          outputs,
          window,
          {.stride = stride, .padding = window / 2, .groups = groups, .bias = false, .init = init}};
}

}  // namespace fovea
