// The format in which a GPU's convolutions multiply. In bf16 and fp16 they store their results in
// it too, and the ops after them keep that type.
// Weights, their gradients and all sums stay in fp32.
#pragma once

#include <optional>
#include <string_view>

#include "tensor/device.h"
#include "tensor/dtype.h"

namespace fovea {

enum class Precision : uint8_t {
  Fp32,  ///< 23 bits of fraction, on the ordinary cores.
  Tf32,  ///< 10 bits, on the tensor cores of sm_80 and later.
  Bf16,  ///< 7 bits, likewise, and twice as fast.
  Fp16,  ///< 10 bits, as fast, on sm_75 too. Its range is 6e-8 to 65504, so losses are scaled.
};
constexpr int kPrecisions = 4;

/// The type of activations and their gradients.
constexpr DType storage_type(Precision precision) {
  if (precision == Precision::Bf16) return DType::BF16;
  return precision == Precision::Fp16 ? DType::F16 : DType::F32;
}

std::string_view to_string(Precision precision);
Precision precision_named(std::string_view name);

bool has_precision(Device device, Precision precision);
/// tf32 where the device has it, and else fp32.
Precision usual_precision(Device device);

/// For convolutions from now on. With none, as at first, each device has its usual precision. A
/// convolution that no variant can serve in the precision is computed in fp32.
void set_precision(std::optional<Precision> precision);
std::optional<Precision> chosen_precision();

/// What a device computes in now: fp32 if it lacks the precision that was chosen.
Precision precision_on(Device device);

/// As the kernels round a factor.
float round_to(Precision precision, float value);

}  // namespace fovea
