#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tensor/support/half.h"

namespace fovea {

/// Models compute in F32, and a GPU may store their activations in BF16 or F16. F64 runs on the
/// CPU's reference kernels, for checking.
enum class DType : uint8_t { F32, F64, I32, I64, BF16, F16 };

constexpr bool is_floating(DType dtype) { return dtype != DType::I32 && dtype != DType::I64; }
constexpr bool is_16_bit(DType dtype) { return dtype == DType::BF16 || dtype == DType::F16; }

/// F32 for a 16-bit type, and any other type itself.
constexpr DType at_least_32_bits(DType dtype) { return is_16_bit(dtype) ? DType::F32 : dtype; }

constexpr int64_t size_of(DType dtype) {
  if (is_16_bit(dtype)) return 2;
  return dtype == DType::F32 || dtype == DType::I32 ? 4 : 8;
}

constexpr std::string_view to_string(DType dtype) {
  switch (dtype) {
    case DType::F32: return "F32";
    case DType::F64: return "F64";
    case DType::I32: return "I32";
    case DType::I64: return "I64";
    case DType::BF16: return "BF16";
    case DType::F16: return "F16";
  }
  return "";
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::F32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::F64;
  } else if constexpr (std::is_same_v<T, BF16>) {
    return DType::BF16;
  } else if constexpr (std::is_same_v<T, F16>) {
    return DType::F16;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return DType::I32;
  } else {
    static_assert(std::is_same_v<T, int64_t>,
                  "tensors hold float, double, BF16, F16, int32_t or int64_t");
    return DType::I64;
  }
}

}  // namespace fovea
