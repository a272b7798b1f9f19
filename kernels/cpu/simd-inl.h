// Vocabulary for CPU kernels. Highway compiles each kernel file once for each instruction set, by
// including it again from <hwy/foreach_target.h>, and picks one at run time. Hence the unusual
// guard: this header must be read again on each pass.
#if defined(FOVEA_KERNELS_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CPU_SIMD_INL_H
#undef FOVEA_KERNELS_CPU_SIMD_INL_H
#else
#define FOVEA_KERNELS_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/activation.h"
#include "kernels/cpu/targets.h"
#include "kernels/op.h"
#include "kernels/runtime/parallel.h"

/// For a table row: calls the best compiled form of a function named in HWY_EXPORT.
#define FOVEA_SIMD(function) \
  [](const auto&... arguments) { return HWY_DYNAMIC_DISPATCH(function)(arguments...); }

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using OneFloat = hn::CappedTag<float, 1>;
constexpr int64_t kLanes = hn::MaxLanes(Floats());
static_assert(kLanes <= kWidestVector);
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Calls body(d, i) on whole vectors and then on narrower ones, so one body serves the tail too.
/// `d` is Highway's tag for the vector type. Networks' widths are nearly always multiples of 8.
template <class Body>
HWY_INLINE void for_each_vector(int64_t begin, int64_t end, const Body& body) {
  int64_t tail = end - (end - begin) % kLanes;  // NOLINT(misc-const-correctness)
  for (int64_t i = begin; i < tail; i += kLanes) body(Floats(), i);
  if constexpr (kLanes > 8) {
    if (end - tail >= 8) body(hn::CappedTag<float, 8>(), std::exchange(tail, tail + 8));
  }
  for (int64_t i = tail; i < end; ++i) body(OneFloat(), i);
}

template <class Body>
void parallel_vectors(int64_t count, const Body& body) {
  parallel_ranges(count, grain_for(1), [&](int64_t begin, int64_t end) HWY_ATTR {
    const Body local = body;  // On the stack, its captures can stay in registers.
    for_each_vector(begin, end, local);
  });
}

/// Calls body(constant), with one of an enum's first kCount values as a std::integral_constant.
/// The body is compiled once for each, so that a switch on it vanishes from the inner loop.
template <int kCount, class Enum, class Body>
void with_constant(Enum value, const Body& body) {
  constexpr auto kLast = static_cast<Enum>(kCount - 1);
  if (value == kLast) return body(std::integral_constant<Enum, kLast>());
  if constexpr (kCount > 1) with_constant<kCount - 1>(value, body);
}

/// Asks for data[index] in the second cache. It may lie past the end of any array.
HWY_INLINE void fetch(const void* data, int64_t index) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(data) + static_cast<uintptr_t>(4 * index);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

/// For a sweep through memory. A core's own prefetcher starts afresh at each page of 4 KB.
HWY_INLINE void fetch_beyond(const void* address) { fetch(address, 1024); }

template <class D>
HWY_INLINE hn::Vec<D> load_streaming(D d, const float* from) {
  fetch_beyond(from);
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE void store(D d, hn::Vec<D> value, float* to, bool accumulate) {
  hn::StoreU(accumulate ? hn::Add(value, hn::LoadU(d, to)) : value, d, to);
}

/// A vector of `count` floats and then zeros. It reads nothing beyond them.
HWY_INLINE hn::Vec<Floats> load_first(int64_t count, const float* from) {
  if (count == kLanes) return hn::LoadU(Floats(), from);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes] = {};
  std::copy_n(from, count, lanes);
  return hn::LoadU(Floats(), lanes);
#else
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#endif
}

/// Stores the first `count` lanes, and touches nothing beyond them.
HWY_INLINE void store_first(int64_t count, hn::Vec<Floats> value, float* to) {
  if (count == kLanes) return hn::StoreU(value, Floats(), to);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes];
  hn::StoreU(value, Floats(), lanes);
  std::copy_n(lanes, count, to);
#else
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#endif
}

HWY_INLINE void copy_floats(const float* from, int64_t count, float* to) {
  for_each_vector(
      0, count, [=](auto d, int64_t i) HWY_ATTR { hn::StoreU(hn::LoadU(d, from + i), d, to + i); });
}

/// Activation::rectify for vectors.
template <class D>
HWY_INLINE hn::Vec<D> rectify(D d, hn::Vec<D> z, Activation activation) {
  const auto negative = hn::Lt(z, hn::Zero(d));
  if (activation.slope == 0) return hn::IfThenZeroElse(negative, z);
  return hn::IfThenElse(negative, hn::Mul(z, hn::Set(d, activation.slope)), z);
}

template <class D>
HWY_INLINE hn::Vec<D> rectifier_derivative(D d, hn::Vec<D> z, Activation activation) {
  return hn::IfThenElse(hn::Gt(z, hn::Zero(d)), hn::Set(d, 1), hn::Set(d, activation.slope));
}

/// The larger value, or NaN if either is.
template <class V>
HWY_INLINE V max_or_nan(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
