// Highway's exp, log and tanh are defined only on part of the number line. These extend them to
// all floats, so that overflow and NaN show as they do with the standard functions.
#if defined(FOVEA_KERNELS_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CPU_MATH_INL_H
#undef FOVEA_KERNELS_CPU_MATH_INL_H
#else
#define FOVEA_KERNELS_CPU_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

template <class D, class V = hn::Vec<D>>
HWY_INLINE V clamp_or_nan(D d, V x, float low, float high) {
  const V raised = hn::IfThenElse(hn::Lt(x, hn::Set(d, low)), hn::Set(d, low), x);
  return hn::IfThenElse(hn::Gt(raised, hn::Set(d, high)), hn::Set(d, high), raised);
}

/// With 0 for NaN, which Highway's functions would convert to an integer.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V clamped(D d, V x, float low, float high) {
  return hn::IfThenZeroElse(hn::IsNaN(x), clamp_or_nan(d, x, low, high));
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V vector_exp(D d, V x) {
  // A float has underflowed to 0 and overflowed to infinity well inside these bounds.
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(d, clamped(d, x, -120, 100)));
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V vector_log(D d, V x) {
  const V infinity = hn::Set(d, kInfinity);
  // At the edges the square root agrees with the logarithm: infinity stays, negatives give NaN.
  const V edge = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(infinity), hn::Sqrt(x));
  return hn::IfThenElse(hn::And(hn::Gt(x, hn::Zero(d)), hn::Lt(x, infinity)), hn::Log(d, x), edge);
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V vector_tanh(D d, V x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(d, clamped(d, x, -20, 20)));
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
