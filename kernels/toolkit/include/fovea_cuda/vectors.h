// float4 and its kin, with CUDA's alignments.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
// g++ would store `float4{a, b, c, d}` member by member. From a variable it is one store, as nvcc's
// is. As a template this is no copy assignment, so the type stays trivially copyable.
#define FOVEA_STORED_WHOLE(Type)               \
  template <class = void>                      \
  FOVEA_INLINE Type& operator=(Type&& value) { \
    const Type whole = value;                  \
    return *this = whole;                      \
  }                                            \
  Type& operator=(const Type&) = default;

#define FOVEA_VECTORS(name, T)                                       \
  struct name##1 { T x; };                                           \
  struct alignas(2 * sizeof(T)) name##2 {                            \
    T x, y;                                                          \
    FOVEA_STORED_WHOLE(name##2)                                      \
  };                                                                 \
  struct name##3 { T x, y, z; };                                     \
  struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 {       \
    T x, y, z, w;                                                    \
    FOVEA_STORED_WHOLE(name##4)                                      \
  };                                                                 \
  inline name##1 make_##name##1(T x) { return {x}; }                 \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

FOVEA_VECTORS(char, signed char)
FOVEA_VECTORS(uchar, unsigned char)
FOVEA_VECTORS(short, short)
FOVEA_VECTORS(ushort, unsigned short)
FOVEA_VECTORS(int, int)
FOVEA_VECTORS(uint, unsigned)
FOVEA_VECTORS(long, long)
FOVEA_VECTORS(ulong, unsigned long)
FOVEA_VECTORS(longlong, long long)
FOVEA_VECTORS(ulonglong, unsigned long long)
FOVEA_VECTORS(float, float)
FOVEA_VECTORS(double, double)

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};
// NOLINTEND
