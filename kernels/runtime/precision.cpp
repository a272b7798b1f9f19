#include "kernels/runtime/precision.h"

#include <array>

#include "kernels/runtime/card.h"
#include "tensor/error.h"
#include "tensor/memory/deferred.h"
#include "tensor/support/half.h"

namespace fovea {
namespace {

constexpr std::array<std::string_view, kPrecisions> kNames{"fp32", "tf32", "bf16", "fp16"};

std::optional<Precision> chosen;

}  // namespace

std::string_view to_string(Precision precision) { return kNames[static_cast<size_t>(precision)]; }

Precision precision_named(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Precision>(i);
  }
  fail("unknown precision '{}': choose fp32, tf32, bf16 or fp16", name);
}

bool has_precision(Device device, Precision precision) {
  if (precision == Precision::Fp32) return true;
  if (device == Device::Cpu) return false;
  return precision == Precision::Fp16 || kernels::card_of(device).architecture >= 80;
}

Precision usual_precision(Device device) {
  return has_precision(device, Precision::Tf32) ? Precision::Tf32 : Precision::Fp32;
}

void set_precision(std::optional<Precision> precision) {
  run_deferred_work();
  chosen = precision;
}

std::optional<Precision> chosen_precision() { return chosen; }

Precision precision_on(Device device) {
  if (!chosen) return usual_precision(device);
  return has_precision(device, *chosen) ? *chosen : Precision::Fp32;
}

float round_to(Precision precision, float value) {
  if (precision == Precision::Bf16) return from_bf16(to_bf16(value));
  if (precision == Precision::Fp16) return from_fp16(to_fp16(value));
  if (precision == Precision::Fp32 || !std::isfinite(value)) return value;
  // The instruction for tf32 rounds a tie away from zero.
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & 0xFFFFE000);
}

}  // namespace fovea
