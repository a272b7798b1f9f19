// Barriers, warp operations, fences and atomics.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
namespace fovea::toolkit {

template <class T>
FOVEA_INLINE uint64_t bits_of(T value) {
  static_assert(sizeof(T) <= 8, "a shuffle moves at most 8 bytes");
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <class T>
FOVEA_INLINE T from_bits(uint64_t bits) {
  struct Bytes {
    char bytes[sizeof(T)];
  } low;
  __builtin_memcpy(&low, &bits, sizeof(T));
  return __builtin_bit_cast(T, low);
}

template <class T>
FOVEA_INLINE T shuffle(Shuffle kind, unsigned mask, T value, int operand, int width) {
  return from_bits<T>(shuffle_bits(kind, mask, bits_of(value), operand, width));
}

/// As `condition ? a : b` is on a GPU, this is no branch, and so no divergence.
template <class T>
FOVEA_INLINE T select(bool condition, T a, T b) {
  const T both[] = {b, a};
  return both[condition];
}

}  // namespace fovea::toolkit

FOVEA_INLINE void __syncthreads() { fovea::toolkit::sync_block(false); }
FOVEA_INLINE int __syncthreads_count(int predicate) {
  return fovea::toolkit::sync_block(predicate != 0);
}
FOVEA_INLINE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) > 0; }
FOVEA_INLINE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
FOVEA_INLINE void __syncwarp(unsigned mask = 0xFFFFFFFF) { fovea::toolkit::sync_warp(mask); }
FOVEA_INLINE void __threadfence_block() { fovea::toolkit::fence(false); }
FOVEA_INLINE void __threadfence() { fovea::toolkit::fence(true); }
FOVEA_INLINE void __threadfence_system() { fovea::toolkit::fence(true); }
FOVEA_INLINE void __nanosleep(unsigned) {}
FOVEA_INLINE void __trap() { __builtin_trap(); }
#if !__has_builtin(__builtin_assume)
FOVEA_INLINE void __builtin_assume(bool) {}
#endif
FOVEA_INLINE long long clock64() {
  return static_cast<long long>(fovea::toolkit::milliseconds_now() * 1e6);
}

#define FOVEA_SHUFFLE(name, kind)                                                               \
  template <class T>                                                                            \
  FOVEA_INLINE T name(unsigned mask, T value, int operand, int width = warpSize) {              \
    return fovea::toolkit::shuffle(fovea::toolkit::Shuffle::kind, mask, value, operand, width); \
  }

FOVEA_SHUFFLE(__shfl_sync, Index)
FOVEA_SHUFFLE(__shfl_up_sync, Up)
FOVEA_SHUFFLE(__shfl_down_sync, Down)
FOVEA_SHUFFLE(__shfl_xor_sync, Xor)

#define FOVEA_VOTE(name, kind, T)                                                         \
  FOVEA_INLINE T name(unsigned mask, T value) {                                           \
    return static_cast<T>(fovea::toolkit::vote(fovea::toolkit::Vote::kind, mask, value)); \
  }

FOVEA_VOTE(__ballot_sync, Ballot, unsigned)
FOVEA_VOTE(__reduce_add_sync, Sum, int)
FOVEA_VOTE(__reduce_add_sync, Sum, unsigned)
FOVEA_VOTE(__reduce_min_sync, Least, int)
FOVEA_VOTE(__reduce_min_sync, Least, unsigned)
FOVEA_VOTE(__reduce_max_sync, Most, int)
FOVEA_VOTE(__reduce_max_sync, Most, unsigned)
FOVEA_VOTE(__reduce_and_sync, And, unsigned)
FOVEA_VOTE(__reduce_or_sync, Or, unsigned)
FOVEA_VOTE(__reduce_xor_sync, Xor, unsigned)

FOVEA_INLINE unsigned __activemask() { return fovea::toolkit::active_mask(); }
FOVEA_INLINE int __any_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
FOVEA_INLINE int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }
FOVEA_INLINE int __uni_sync(unsigned mask, int predicate) {
  return __all_sync(mask, predicate) | !__any_sync(mask, predicate);
}
template <class T>
FOVEA_INLINE unsigned __match_any_sync(unsigned mask, T value) {
  return fovea::toolkit::vote(fovea::toolkit::Vote::Match, mask, fovea::toolkit::bits_of(value));
}
template <class T>
FOVEA_INLINE unsigned __match_all_sync(unsigned mask, T value, int* are_equal) {
  *are_equal = __match_any_sync(mask, value) == __ballot_sync(mask, 1);
  return mask * *are_equal;
}

// The caches are not emulated, so these are plain loads and stores.
#define FOVEA_LOAD(name)                  \
  template <class T>                      \
  FOVEA_INLINE T name(const T* address) { \
    return *address;                      \
  }
#define FOVEA_STORE(name)                                           \
  template <class T>                                                \
  FOVEA_INLINE void name(T* address, std::common_type_t<T> value) { \
    *address = value;                                               \
  }

FOVEA_LOAD(__ldg)
FOVEA_LOAD(__ldca)
FOVEA_LOAD(__ldcg)
FOVEA_LOAD(__ldcs)
FOVEA_LOAD(__ldlu)
FOVEA_LOAD(__ldcv)
FOVEA_STORE(__stwb)
FOVEA_STORE(__stcg)
FOVEA_STORE(__stcs)
FOVEA_STORE(__stwt)

// `result` is the new value, in terms of `old` and the parameters.
#define FOVEA_ATOMIC_IN_SCOPE(name, T, kind, result, ...)                       \
  FOVEA_INLINE T name(T* address, __VA_ARGS__) {                                \
    using namespace fovea::toolkit;                                             \
    const T old = from_bits<T>(begin_atomic(address, sizeof(T), Atomic::kind)); \
    end_atomic(address, sizeof(T), bits_of<T>(result));                         \
    return old;                                                                 \
  }
#define FOVEA_ATOMIC(name, ...)                    \
  FOVEA_ATOMIC_IN_SCOPE(name, __VA_ARGS__)         \
  FOVEA_ATOMIC_IN_SCOPE(name##_block, __VA_ARGS__) \
  FOVEA_ATOMIC_IN_SCOPE(name##_system, __VA_ARGS__)
#define FOVEA_COMPARE_AND_SWAP(T)                                                                 \
  FOVEA_ATOMIC(atomicCAS, T, CompareAndSwap, fovea::toolkit::select(old == expected, value, old), \
               T expected, T value)
#define FOVEA_ORDERED_ATOMICS(T)                                         \
  FOVEA_ATOMIC(atomicMin, T, Update, value < old ? value : old, T value) \
  FOVEA_ATOMIC(atomicMax, T, Update, value > old ? value : old, T value)
#define FOVEA_NUMBER_ATOMICS(T)                         \
  FOVEA_ATOMIC(atomicAdd, T, Sum, old + value, T value) \
  FOVEA_ATOMIC(atomicExch, T, Exchange, value, T value)
#define FOVEA_INTEGER_ATOMICS(T)                          \
  FOVEA_NUMBER_ATOMICS(T)                                 \
  FOVEA_ORDERED_ATOMICS(T)                                \
  FOVEA_COMPARE_AND_SWAP(T)                               \
  FOVEA_ATOMIC(atomicAnd, T, Update, old& value, T value) \
  FOVEA_ATOMIC(atomicOr, T, Update, old | value, T value) \
  FOVEA_ATOMIC(atomicXor, T, Update, old ^ value, T value)

FOVEA_INTEGER_ATOMICS(int)
FOVEA_INTEGER_ATOMICS(unsigned)
FOVEA_INTEGER_ATOMICS(unsigned long long)
FOVEA_ORDERED_ATOMICS(long long)
FOVEA_NUMBER_ATOMICS(float)
FOVEA_COMPARE_AND_SWAP(unsigned short)
FOVEA_ATOMIC(atomicAdd, double, Sum, old + value, double value)
FOVEA_ATOMIC(atomicSub, int, Sum, old - value, int value)
FOVEA_ATOMIC(atomicSub, unsigned, Sum, old - value, unsigned value)
FOVEA_ATOMIC(atomicInc, unsigned, Sum, (old < most) * (old + 1), unsigned most)
FOVEA_ATOMIC(atomicDec, unsigned, Sum, fovea::toolkit::select(old - 1 < most, old - 1, most),
             unsigned most)
// NOLINTEND
