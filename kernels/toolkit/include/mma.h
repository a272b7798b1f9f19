// The warp's matrix functions, for tensor cores.
#pragma once

#include <cuda_fp16.h>

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

template <class Use, int kM, int kN, int kK, class T, class Layout = void>
struct fragment {
  static constexpr bool kIsTf32 = std::is_same_v<T, precision::tf32>;
  static constexpr int kRows = std::is_same_v<Use, matrix_b> ? kK : kM;
  static constexpr int kColumns = std::is_same_v<Use, matrix_a> ? kK : kN;
  static constexpr int num_elements = kRows * kColumns / warpSize;
  static constexpr int num_storage_elements = num_elements;
  using element_type = std::conditional_t<kIsTf32, float, T>;
  using storage_element_type = element_type;

  static_assert((kK == 16 && kM * kN == 256 && kM >= 8 && kN >= 8) ||
                    (kM == 16 && kN == 16 && kK == 8) || (kM == 8 && kN == 8 && kK == 4),
                "tensor cores have no fragment of this shape");

  FOVEA_INLINE fovea::toolkit::Tile tile(const element_type* memory, unsigned stride,
                                         bool is_column_major) const {
    return {memory, stride, sizeof(element_type), kRows, kColumns, is_column_major};
  }

  element_type x[num_elements];
};

inline float __float_to_tf32(float x) {
  return __uint_as_float((__float_as_uint(x) + 0x1000) & 0xFFFFE000);
}

// A tensor core moves and converts a fragment's values all at once, so these loops go uncounted.
template <class Fragment>
FOVEA_UNWATCHED __attribute__((noinline)) void fill_fragment(
    Fragment& fragment, typename Fragment::element_type value) {
  for (auto& element : fragment.x) element = value;
}

template <class T>
FOVEA_UNWATCHED inline double exact(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return fovea::toolkit::widen(value.bits, std::is_same_v<T, __nv_bfloat16>);
  }
}

template <class Fragment>
FOVEA_UNWATCHED __attribute__((noinline)) void unpack(const Fragment& fragment, double* values) {
  for (auto element : fragment.x) {
    if constexpr (Fragment::kIsTf32)
      element = __builtin_bit_cast(float, __builtin_bit_cast(unsigned, element) & 0xFFFFE000);
    *values++ = exact(element);
  }
}

template <class Fragment>
FOVEA_UNWATCHED __attribute__((noinline)) void pack(const double* values, Fragment& fragment) {
  for (auto& element : fragment.x) {
    if constexpr (std::is_arithmetic_v<typename Fragment::element_type>) {
      element = *values++;
    } else {
      element.bits = fovea::toolkit::narrow(*values++, false);
    }
  }
}

template <class Use, int kM, int kN, int kK, class T, class Layout, class Element>
FOVEA_INLINE void load_matrix_sync(fragment<Use, kM, kN, kK, T, Layout>& to, const Element* memory,
                                   unsigned stride) {
  static_assert(!std::is_void_v<Layout>, "loading an accumulator needs a layout");
  fovea::toolkit::move_fragment(to.tile(memory, stride, std::is_same_v<Layout, col_major>), to.x,
                                false);
}

template <int kM, int kN, int kK, class T>
FOVEA_INLINE void load_matrix_sync(fragment<accumulator, kM, kN, kK, T>& to, const T* memory,
                                   unsigned stride, layout_t layout) {
  fovea::toolkit::move_fragment(to.tile(memory, stride, layout == mem_col_major), to.x, false);
}

template <int kM, int kN, int kK, class T>
FOVEA_INLINE void store_matrix_sync(T* memory, const fragment<accumulator, kM, kN, kK, T>& from,
                                    unsigned stride, layout_t layout) {
  fovea::toolkit::move_fragment(from.tile(memory, stride, layout == mem_col_major),
                                const_cast<T*>(from.x), true);
}

template <int kM, int kN, int kK, class D, class Factor, class ALayout, class BLayout, class C>
FOVEA_INLINE void mma_sync(fragment<accumulator, kM, kN, kK, D>& d,
                           const fragment<matrix_a, kM, kN, kK, Factor, ALayout>& a,
                           const fragment<matrix_b, kM, kN, kK, Factor, BLayout>& b,
                           const fragment<accumulator, kM, kN, kK, C>& c) {
  static_assert(!std::is_same_v<Factor, float>, "tensor cores take floats only as precision::tf32");
  double a_values[kM * kK / warpSize], b_values[kK * kN / warpSize], sums[kM * kN / warpSize];
  unpack(a, a_values);
  unpack(b, b_values);
  unpack(c, sums);
  fovea::toolkit::multiply_fragments({kM, kN, kK, a_values, b_values}, sums);
  pack(sums, d);
}

}  // namespace nvcuda::wmma
// NOLINTEND
