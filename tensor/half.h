// The two 16-bit floating-point formats, as bits.
#pragma once

#include <bit>
#include <cstdint>

namespace fovea {

/// bfloat16 is the upper half of a float.
inline float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

/// IEEE half precision: a sign, 5 bits of exponent and 10 of fraction.
inline float from_fp16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = (bits & 0x7FFFU) << 13;
  if ((bits & 0x7C00U) == 0x7C00U) return std::bit_cast<float>(sign | magnitude | 0x7F800000U);
  // The exponents' biases differ by 112. Multiplying corrects that, for subnormals too.
  return std::bit_cast<float>(sign | magnitude) * 0x1p112F;
}

}  // namespace fovea
