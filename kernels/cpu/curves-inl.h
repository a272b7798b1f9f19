// The functions of ops/unary/curves.h on vectors.
#if defined(FOVEA_KERNELS_CPU_CURVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CPU_CURVES_INL_H
#undef FOVEA_KERNELS_CPU_CURVES_INL_H
#else
#define FOVEA_KERNELS_CPU_CURVES_INL_H
#endif

#include <numbers>

#include <span>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

/// exp(x) as 2^n * exp(r), where n is whole and r is small. It takes half the time of Highway's,
/// because results below 1e-38 may be 0, and those above 2e38 infinite.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V quick_exp(D d, V x) {
  x = hn::Min(hn::Max(x, hn::Set(d, -88)), hn::Set(d, 89));
  // Floats near 1.5 * 2^23 are whole numbers, so the sum's lowest bits are 2^n's exponent.
  const V rounder = hn::Set(d, 12582912 + 127);
  const V sum = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<float>), rounder);
  const V r = hn::NegMulAdd(sum - rounder, hn::Set(d, std::numbers::ln2_v<float>), x);
  V series = hn::MulAdd(hn::Set(d, 0.00829031F), r, hn::Set(d, 0.04189793F));
  series = hn::MulAdd(series, r, hn::Set(d, 0.16667636F));
  series = hn::MulAdd(series, r, hn::Set(d, 0.49999149F));
  series = hn::MulAdd(series, r, hn::Set(d, 0.9999997F));
  series = hn::MulAdd(series, r, hn::Set(d, 1));
  const hn::RebindToUnsigned<D> bits;
  return series * hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(bits, sum)));
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V quick_sigmoid(D d, V z) {
  return hn::Set(d, 1) / (hn::Set(d, 1) + quick_exp(d, hn::Neg(z)));
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V bell(D d, V z) {
  return quick_exp(d, z * z * hn::Set(d, -0.5F));
}

/// From Abramowitz and Stegun's formula 7.1.26, which is right to 1e-7.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V normal_cdf(D d, V z) {
  const V one = hn::Set(d, 1);
  const V t = one / hn::MulAdd(hn::Abs(z), hn::Set(d, 0.231641888F), one);
  V series = hn::MulAdd(hn::Set(d, 0.530702715F), t, hn::Set(d, -0.726576014F));
  series = hn::MulAdd(series, t, hn::Set(d, 0.710706871F));
  series = hn::MulAdd(series, t, hn::Set(d, -0.142248368F));
  series = hn::MulAdd(series, t, hn::Set(d, 0.127414796F));
  const V tail = series * t * bell(d, z);
  return hn::IfThenElse(hn::Lt(z, hn::Zero(d)), tail, one - tail);
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V mish_gate(D d, V z) {
  const V two = hn::Set(d, 2);
  const V e = quick_exp(d, hn::Min(z, hn::Set(d, 20)));
  return e * (e + two) / hn::MulAdd(e, e + two, two);
}

/// NaN passes through.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V clamp_up_to(D d, V z, float high) {
  return hn::IfThenElse(hn::Gt(z, hn::Set(d, high)), hn::Set(d, high),
                        rectify(d, z, Activation::relu()));
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V curve_value(D d, Curve curve, V z) {
  const V ramp = hn::MulAdd(z, hn::Set(d, 1.0F / 6), hn::Set(d, 0.5F));
  switch (curve) {
    case Curve::Silu: return z / (hn::Set(d, 1) + quick_exp(d, hn::Neg(z)));
    case Curve::Gelu: return z * normal_cdf(d, z);
    case Curve::Mish: return z * mish_gate(d, z);
    case Curve::Hardswish: return z * hn::Min(hn::Max(ramp, hn::Zero(d)), hn::Set(d, 1));
    case Curve::Hardsigmoid: return clamp_up_to(d, ramp, 1);
    case Curve::Relu6: return clamp_up_to(d, z, 6);
  }
  return z;
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V curve_derivative(D d, Curve curve, V z) {
  const V one = hn::Set(d, 1);
  const V three = hn::Set(d, 3);
  switch (curve) {
    case Curve::Silu: {
      const V gate = quick_sigmoid(d, z);
      return gate * hn::MulAdd(z, one - gate, one);
    }
    case Curve::Gelu: return hn::MulAdd(z * bell(d, z), hn::Set(d, 0.39894228F), normal_cdf(d, z));
    case Curve::Mish: {
      const V gate = mish_gate(d, z);
      return hn::MulAdd(z * quick_sigmoid(d, z), hn::NegMulAdd(gate, gate, one), gate);
    }
    case Curve::Hardswish:
      return hn::IfThenElse(hn::Lt(hn::Abs(z), three),
                            hn::MulAdd(z, hn::Set(d, 1.0F / 3), hn::Set(d, 0.5F)),
                            hn::IfThenElseZero(hn::Gt(z, hn::Zero(d)), one));
    case Curve::Hardsigmoid:
      return hn::IfThenElseZero(hn::Lt(hn::Abs(z), three), hn::Set(d, 1.0F / 6));
    case Curve::Relu6:
      return hn::IfThenElseZero(hn::And(hn::Gt(z, hn::Zero(d)), hn::Lt(z, hn::Set(d, 6))), one);
  }
  return one;
}

/// In place, on `columns` values from each data + rows[i]. A convolution calls it on the results
/// that it has just stored, and so need not hold every curve's code in its unrolled epilogue.
void apply_curve(Curve curve, float* data, std::span<const int64_t> rows, int64_t columns);

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
