// half and bfloat16, alone and in pairs. Each operation is done in float, and then rounded.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
// A template, so that `h * 2.0F` is left to the operators of float.
#define FOVEA_OPERATOR(T, op)                                              \
  template <class Same, class = std::enable_if_t<std::is_same_v<Same, T>>> \
  T operator op(Same other) const {                                        \
    return float(*this) op float(other);                                   \
  }                                                                        \
  T& operator op##=(T other) { return *this = float(*this) op float(other); }

#define FOVEA_PAIR_OPERATOR(Pair, op)                                          \
  friend Pair operator op(Pair a, Pair b) { return {a.x op b.x, a.y op b.y}; } \
  Pair& operator op##=(Pair other) { return *this = *this op other; }

#define FOVEA_UNARY(T, Pair, name, pair_name, result) \
  inline T name(T value) {                            \
    const float x = value;                            \
    return result;                                    \
  }                                                   \
  inline Pair pair_name(Pair a) { return {name(a.x), name(a.y)}; }

#define FOVEA_BINARY(T, Pair, name, result) \
  inline T name(T first, T second) {        \
    const float x = first, y = second;      \
    return result;                          \
  }                                         \
  inline Pair name##2(Pair a, Pair b) { return {name(a.x, b.x), name(a.y, b.y)}; }

#define FOVEA_COMPARISON(T, Pair, name, op)                        \
  inline bool __h##name(T a, T b) { return float(a) op float(b); } \
  inline Pair __h##name##2(Pair a, Pair b) {                       \
    return {T(__h##name(a.x, b.x)), T(__h##name(a.y, b.y))};       \
  }                                                                \
  inline bool __hb##name##2(Pair a, Pair b) { return __h##name(a.x, b.x) & __h##name(a.y, b.y); }

// `word` is what the functions' names call the type.
#define FOVEA_NARROW_FLOAT(T, Pair, word, is_bfloat)                                        \
  struct T {                                                                                \
    T() = default;                                                                          \
    template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>         \
    T(Number value) : bits(fovea::toolkit::narrow(static_cast<float>(value), is_bfloat)) {} \
    operator float() const { return fovea::toolkit::widen(bits, is_bfloat); }               \
    T operator-() const { return -float(*this); }                                           \
    FOVEA_OPERATOR(T, +)                                                                    \
    FOVEA_OPERATOR(T, -) FOVEA_OPERATOR(T, *) FOVEA_OPERATOR(T, /) uint16_t bits;           \
  };                                                                                        \
  struct alignas(4) Pair {                                                                  \
    FOVEA_PAIR_OPERATOR(Pair, +)                                                            \
    FOVEA_PAIR_OPERATOR(Pair, -)                                                            \
    FOVEA_PAIR_OPERATOR(Pair, *) FOVEA_PAIR_OPERATOR(Pair, /) Pair() = default;             \
    Pair(T x, T y) : x(x), y(y) {}                                                          \
    FOVEA_STORED_WHOLE(Pair)                                                                \
    T x, y;                                                                                 \
  };                                                                                        \
  inline T __float2##word(float x) { return x; }                                            \
  inline T __float2##word##_rn(float x) { return x; }                                       \
  inline T __double2##word(double x) { return x; }                                          \
  inline T __int2##word##_rn(int x) { return x; }                                           \
  inline T __uint2##word##_rn(unsigned x) { return x; }                                     \
  inline float __##word##2float(T x) { return x; }                                          \
  inline int __##word##2int_rn(T x) { return __float2int_rn(x); }                           \
  inline int __##word##2int_rz(T x) { return __float2int_rz(x); }                           \
  inline unsigned short __##word##_as_ushort(T x) { return x.bits; }                        \
  inline short __##word##_as_short(T x) { return x.bits; }                                  \
  inline T __ushort_as_##word(unsigned short bits) { return __builtin_bit_cast(T, bits); }  \
  inline T __short_as_##word(short bits) { return __builtin_bit_cast(T, bits); }            \
  inline Pair make_##word##2(T x, T y) { return {x, y}; }                                   \
  inline Pair __halves2##word##2(T x, T y) { return {x, y}; }                               \
  inline Pair __##word##2##word##2(T x) { return {x, x}; }                                  \
  inline Pair __float2##word##2_rn(float x) { return {x, x}; }                              \
  inline Pair __floats2##word##2_rn(float x, float y) { return {x, y}; }                    \
  inline Pair __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                        \
  inline float2 __##word##22float2(Pair a) { return {a.x, a.y}; }                           \
  inline T __low2##word(Pair a) { return a.x; }                                             \
  inline T __high2##word(Pair a) { return a.y; }                                            \
  inline float __low2float(Pair a) { return a.x; }                                          \
  inline float __high2float(Pair a) { return a.y; }                                         \
  inline Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }                              \
  inline T __hfma(T a, T b, T c) { return fmaf(a, b, c); }                                  \
  inline Pair __hfma2(Pair a, Pair b, Pair c) {                                             \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                  \
  }                                                                                         \
  inline bool __hisnan(T x) { return isnan(float(x)); }                                     \
  inline bool __hisinf(T x) { return isinf(float(x)); }                                     \
  FOVEA_BINARY(T, Pair, __hadd, x + y)                                                      \
  FOVEA_BINARY(T, Pair, __hsub, x - y)                                                      \
  FOVEA_BINARY(T, Pair, __hmul, x* y)                                                       \
  FOVEA_BINARY(T, Pair, __hdiv, x / y)                                                      \
  FOVEA_BINARY(T, Pair, __hmin, fminf(x, y))                                                \
  FOVEA_BINARY(T, Pair, __hmax, fmaxf(x, y))                                                \
  inline Pair __h2div(Pair a, Pair b) { return a / b; }                                     \
  FOVEA_UNARY(T, Pair, __hneg, __hneg2, -x)                                                 \
  FOVEA_UNARY(T, Pair, __habs, __habs2, fabsf(x))                                           \
  FOVEA_UNARY(T, Pair, hsqrt, h2sqrt, sqrtf(x))                                             \
  FOVEA_UNARY(T, Pair, hrsqrt, h2rsqrt, rsqrtf(x))                                          \
  FOVEA_UNARY(T, Pair, hrcp, h2rcp, 1 / x)                                                  \
  FOVEA_UNARY(T, Pair, hexp, h2exp, expf(x))                                                \
  FOVEA_UNARY(T, Pair, hexp2, h2exp2, exp2f(x))                                             \
  FOVEA_UNARY(T, Pair, hlog, h2log, logf(x))                                                \
  FOVEA_UNARY(T, Pair, hlog2, h2log2, log2f(x))                                             \
  FOVEA_UNARY(T, Pair, hsin, h2sin, sinf(x))                                                \
  FOVEA_UNARY(T, Pair, hcos, h2cos, cosf(x))                                                \
  FOVEA_UNARY(T, Pair, htanh, h2tanh, tanhf(x))                                             \
  FOVEA_UNARY(T, Pair, hfloor, h2floor, floorf(x))                                          \
  FOVEA_UNARY(T, Pair, hceil, h2ceil, ceilf(x))                                             \
  FOVEA_UNARY(T, Pair, hrint, h2rint, rintf(x))                                             \
  FOVEA_COMPARISON(T, Pair, eq, ==)                                                         \
  FOVEA_COMPARISON(T, Pair, ne, !=)                                                         \
  FOVEA_COMPARISON(T, Pair, lt, <)                                                          \
  FOVEA_COMPARISON(T, Pair, le, <=)                                                         \
  FOVEA_COMPARISON(T, Pair, gt, >)                                                          \
  FOVEA_COMPARISON(T, Pair, ge, >=)                                                         \
  FOVEA_ATOMIC_IN_SCOPE(atomicAdd, T, Sum, old + value, T value)                            \
  FOVEA_ATOMIC_IN_SCOPE(atomicAdd, Pair, Sum, old + value, Pair value)

FOVEA_NARROW_FLOAT(__half, __half2, half, false)
FOVEA_NARROW_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16, true)

using half = __half;
using half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
// NOLINTEND
