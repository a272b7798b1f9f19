// The two 16-bit floating-point formats. They are for storage: arithmetic on them is done in float.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define FOVEA_HOST_DEVICE __host__ __device__
#else
#define FOVEA_HOST_DEVICE
#endif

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

/// These round to the nearest value, and a tie to the even one.
inline uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return 0x7FFF;
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline uint16_t to_fp16(float value) {
  if (std::isnan(value)) return 0x7FFF;
  const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::abs(value);
  if (magnitude >= 65520) return sign | 0x7C00;
  if (magnitude < 0x1p-14F) return sign | std::lrint(magnitude * 0x1p24F);  // Subnormal.
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - (112U << 23);
  return sign | (bits + 0xFFF + (bits >> 13 & 1)) >> 13;
}

/// 7 bits of fraction, and the whole range of a float.
struct BF16 {
  BF16() = default;
  FOVEA_HOST_DEVICE BF16(float value) {
#ifndef __CUDA_ARCH__
    bits = to_bf16(value);
#elif __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const unsigned word = __float_as_uint(value);
    bits = isnan(value) ? 0x7FFF : (word + 0x7FFF + (word >> 16 & 1)) >> 16;
#endif
  }

  FOVEA_HOST_DEVICE operator float() const {
#ifdef __CUDA_ARCH__
    return __uint_as_float(unsigned{bits} << 16);
#else
    return from_bf16(bits);
#endif
  }

  uint16_t bits;
};

/// 10 bits of fraction, from 6e-8 to 65504.
struct F16 {
  F16() = default;
  FOVEA_HOST_DEVICE F16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    bits = to_fp16(value);
#endif
  }

  FOVEA_HOST_DEVICE operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    return from_fp16(bits);
#endif
  }

  uint16_t bits;
};

}  // namespace fovea
