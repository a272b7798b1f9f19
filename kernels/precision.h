// The format in which a GPU's convolutions multiply. Whatever it is, tensors and sums are fp32.
#pragma once

#include <string_view>

#include "tensor/device.h"

namespace fovea {

enum class Precision : uint8_t {
  Fp32,  ///< 23 bits of fraction, on the ordinary cores.
  Tf32,  ///< 10 bits, on the tensor cores of sm_80 and later.
  Bf16,  ///< 7 bits, likewise, and twice as fast.
  Fp16,  ///< 10 bits, as fast, on sm_75 too. It reaches only from 6e-8 to 65504, so losses are
         ///< scaled.
};
constexpr int kPrecisions = 4;

std::string_view to_string(Precision precision);
Precision precision_named(std::string_view name);

bool has_precision(Device device, Precision precision);
/// tf32 where the device has it, and else fp32.
Precision usual_precision(Device device);

/// For convolutions from now on; fp32 at first. One that no variant can serve in this precision is
/// computed in fp32.
void set_precision(Precision precision);
Precision current_precision();

/// As the kernels round a factor.
float round_to(Precision precision, float value);

}  // namespace fovea
