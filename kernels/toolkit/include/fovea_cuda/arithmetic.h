// The part of CUDA's math library that <math.h> lacks. The fast forms are exact here.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
#define FOVEA_MIN_MAX(A, B)             \
  inline auto min(A a, B b) {           \
    const decltype(a + b) x = a, y = b; \
    return y < x ? y : x;               \
  }                                     \
  inline auto max(A a, B b) {           \
    const decltype(a + b) x = a, y = b; \
    return y > x ? y : x;               \
  }
#define FOVEA_INTEGER_MIN_MAX(T) \
  FOVEA_MIN_MAX(T, T)            \
  FOVEA_MIN_MAX(T, unsigned T)   \
  FOVEA_MIN_MAX(unsigned T, T)   \
  FOVEA_MIN_MAX(unsigned T, unsigned T)
#define FOVEA_REAL_MIN_MAX(A, B)                   \
  inline auto min(A a, B b) { return fmin(a, b); } \
  inline auto max(A a, B b) { return fmax(a, b); }

FOVEA_INTEGER_MIN_MAX(int)
FOVEA_INTEGER_MIN_MAX(long)
FOVEA_INTEGER_MIN_MAX(long long)
FOVEA_REAL_MIN_MAX(float, float)
FOVEA_REAL_MIN_MAX(float, double)
FOVEA_REAL_MIN_MAX(double, float)
FOVEA_REAL_MIN_MAX(double, double)
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }

// glibc declares these names, but has no such functions.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf

// As templates, these give way to a newer C library's own.
#define FOVEA_FUNCTION(name, result)                         \
  template <class = void>                                    \
  double name(double x) {                                    \
    return result;                                           \
  }                                                          \
  template <class = void>                                    \
  float name##f(float x) {                                   \
    return static_cast<float>(name(static_cast<double>(x))); \
  }

FOVEA_FUNCTION(rsqrt, 1 / sqrt(x))
FOVEA_FUNCTION(rcbrt, 1 / cbrt(x))
FOVEA_FUNCTION(sinpi, sin(M_PI* fmod(x, 2)))
FOVEA_FUNCTION(cospi, cos(M_PI* fmod(x, 2)))
FOVEA_FUNCTION(normcdf, erfc(-x* M_SQRT1_2) / 2)
template <class = void>
double erfcinv(double x) {
  if (!(x > 0 && x < 2)) return x == 0 || x == 2 ? (1 - x) * INFINITY : NAN;
  double y = 0;  // By bisection, as erfc falls all the way.
  for (double step = 16; step > 1e-17; step /= 2) y += erfc(y) > x ? step : -step;
  return y;
}
inline float erfcinvf(float x) { return erfcinv(x); }
FOVEA_FUNCTION(erfinv, erfcinv(1 - x))
FOVEA_FUNCTION(normcdfinv, -M_SQRT2* erfcinv(2 * x))
template <class T>
void sincospi(double x, T* sine, T* cosine) {
  *sine = sinpi(x);
  *cosine = cospi(x);
}
inline void sincospif(float x, float* sine, float* cosine) { sincospi(x, sine, cosine); }
inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline float rhypotf(float x, float y) { return rhypot(x, y); }
inline float norm3df(float x, float y, float z) { return norm3d(x, y, z); }
inline float rnorm3df(float x, float y, float z) { return rnorm3d(x, y, z); }
inline float fdividef(float x, float y) { return x / y; }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

#define FOVEA_ROUNDED(prefix, T)                      \
  inline T prefix##add_rn(T x, T y) { return x + y; } \
  inline T prefix##sub_rn(T x, T y) { return x - y; } \
  inline T prefix##mul_rn(T x, T y) { return x * y; } \
  inline T prefix##div_rn(T x, T y) { return x / y; } \
  inline T prefix##rcp_rn(T x) { return 1 / x; }      \
  inline T prefix##sqrt_rn(T x) { return sqrt(x); }

FOVEA_ROUNDED(__f, float)
FOVEA_ROUNDED(__d, double)

#define FOVEA_CONVERSIONS(real, name, T)                                       \
  inline T __##real##2##name##_rn(real x) { return static_cast<T>(rint(x)); }  \
  inline T __##real##2##name##_rz(real x) { return static_cast<T>(x); }        \
  inline T __##real##2##name##_ru(real x) { return static_cast<T>(ceil(x)); }  \
  inline T __##real##2##name##_rd(real x) { return static_cast<T>(floor(x)); } \
  inline real __##name##2##real##_rn(T x) { return static_cast<real>(x); }

FOVEA_CONVERSIONS(float, int, int)
FOVEA_CONVERSIONS(float, uint, unsigned)
FOVEA_CONVERSIONS(float, ll, long long)
FOVEA_CONVERSIONS(double, int, int)
FOVEA_CONVERSIONS(double, uint, unsigned)
FOVEA_CONVERSIONS(double, ll, long long)
inline float __double2float_rn(double x) { return static_cast<float>(x); }

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __double2hiint(double x) { return static_cast<int>(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return static_cast<int>(__double_as_longlong(x)); }
inline double __hiloint2double(unsigned high, unsigned low) {
  return __longlong_as_double(uint64_t{high} << 32 | low);
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(unsigned x) { return __builtin_clzll(uint64_t{x} << 32 | 1U << 31); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((x & 0x0F0F0F0F0F0F0F0F) << 4 | (x >> 4 & 0x0F0F0F0F0F0F0F0F));
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline int __mul24(unsigned x, unsigned y) {
  return (static_cast<int>(x << 8) >> 8) * int64_t{static_cast<int>(y << 8) >> 8};
}
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xFFFFFF) * (y & 0xFFFFFF); }
inline int __mulhi(int x, int y) { return int64_t{x} * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return uint64_t{x} * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<__uint128_t>(x) * y >> 64;
}
inline unsigned __sad(int x, int y, unsigned sum) { return llabs(int64_t{x} - y) + sum; }
inline unsigned __usad(unsigned x, unsigned y, unsigned sum) { return llabs(int64_t{x} - y) + sum; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned bits) {
  return (uint64_t{high} << 32 | low) << (bits & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
  return (uint64_t{high} << 32 | low) >> (bits & 31);
}
inline unsigned __byte_perm(unsigned x, unsigned y, unsigned choice) {
  const auto pick = [&](int i) {
    return ((uint64_t{y} << 32 | x) >> (choice >> 4 * i & 7) * 8 & 0xFF) << 8 * i;
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}
inline int __dp4a(int x, int y, int sum) {
  const auto term = [&](int i) {
    return static_cast<int8_t>(x >> 8 * i) * static_cast<int8_t>(y >> 8 * i);
  };
  return sum + term(0) + term(1) + term(2) + term(3);
}
// NOLINTEND
