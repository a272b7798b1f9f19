// The functions of unary/formulas.h on vectors. The switch is outside the loops.
#include "kernels/ops/unary/formulas.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/unary/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/curves-inl.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

/// For the rare function that has no vector form with the right edge cases.
template <class D, class Function>
HWY_INLINE hn::Vec<D> lane_by_lane(D d, hn::Vec<D> vector, Function function) {
  float lanes[kLanes];
  hn::StoreU(vector, d, lanes);
  for (size_t i = 0; i < hn::Lanes(d); ++i) lanes[i] = function(lanes[i]);
  return hn::LoadU(d, lanes);
}

template <class D>
HWY_INLINE hn::Vec<D> sigmoid(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1);
  return hn::Div(one, hn::Add(one, vector_exp(d, hn::Neg(x))));
}

template <UnaryKind kKind, class D, class V = hn::Vec<D>>
HWY_INLINE V value(D d, UnaryFunction f, V x) {
  switch (kKind) {
    case UnaryKind::Affine: return hn::MulAdd(x, hn::Set(d, f.alpha), hn::Set(d, f.beta));
    case UnaryKind::LeakyRelu: return rectify(d, x, {f.alpha});
    case UnaryKind::Clamp: return clamp_or_nan(d, x, f.alpha, f.beta);
    case UnaryKind::Power:
      if (f.alpha == 2) return hn::Mul(x, x);
      return lane_by_lane(d, x, [f](float lane) { return unary_value(f, lane); });
    case UnaryKind::Abs: return hn::Abs(x);
    case UnaryKind::Sqrt: return hn::Sqrt(x);
    case UnaryKind::Exp: return vector_exp(d, x);
    case UnaryKind::Log: return vector_log(d, x);
    case UnaryKind::Sigmoid: return sigmoid(d, x);
    case UnaryKind::Tanh: return vector_tanh(d, x);
    case UnaryKind::Softplus:
      return hn::Add(rectify(d, x, Activation::relu()),
                     hn::Log1p(d, vector_exp(d, hn::Neg(hn::Abs(x)))));
    case UnaryKind::Curved: return curve_value(d, f.curve, x);
  }
  return x;
}

template <UnaryKind kKind, class D, class V = hn::Vec<D>>
HWY_INLINE V derivative(D d, UnaryFunction f, V v) {
  const V one = hn::Set(d, 1);
  switch (kKind) {
    case UnaryKind::Affine: return hn::Set(d, f.alpha);
    case UnaryKind::LeakyRelu: return rectifier_derivative(d, v, {f.alpha});
    case UnaryKind::Clamp:
      return hn::IfThenElseZero(hn::Eq(clamp_or_nan(d, v, f.alpha, f.beta), v), one);
    case UnaryKind::Power:
      if (f.alpha == 2) return hn::Add(v, v);
      return lane_by_lane(d, v, [f](float lane) { return unary_derivative(f, lane); });
    case UnaryKind::Abs:
      return hn::IfThenElseZero(hn::Gt(hn::Abs(v), hn::Zero(d)), hn::CopySign(one, v));
    case UnaryKind::Sqrt: return hn::Div(one, hn::Add(v, v));
    case UnaryKind::Exp: return v;
    case UnaryKind::Log: return hn::Div(one, v);
    case UnaryKind::Sigmoid: return hn::Mul(v, hn::Sub(one, v));
    case UnaryKind::Tanh: return hn::NegMulAdd(v, v, one);
    case UnaryKind::Softplus: return sigmoid(d, v);
    case UnaryKind::Curved: return curve_derivative(d, f.curve, v);
  }
  return v;
}

void forward(const UnaryForward& call, const Context& /*context*/) {
  const UnaryFunction f = call.function;
  const float* x = call.x.data();
  float* y = call.y.data();
  with_constant<kUnaryKinds>(f.kind, [&](auto kind) HWY_ATTR {
    parallel_vectors(call.y.size(), [=](auto d, int64_t i) HWY_ATTR {
      hn::StoreU(value<decltype(kind)::value>(d, f, hn::LoadU(d, x + i)), d, y + i);
    });
  });
}

void backward(const UnaryBackward& call, const Context& /*context*/) {
  const UnaryFunction f = call.function;
  const float* saved = call.saved.data();
  const float* dy = call.dy.data();
  const OutputView<float> dx(call.dx);
  with_constant<kUnaryKinds>(f.kind, [&](auto kind) HWY_ATTR {
    parallel_vectors(call.dy.size(), [=](auto d, int64_t i) HWY_ATTR {
      const auto slope = derivative<decltype(kind)::value>(d, f, hn::LoadU(d, saved + i));
      store(d, hn::Mul(hn::LoadU(d, dy + i), slope), dx.data + i, dx.accumulate);
    });
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(forward);
HWY_EXPORT(backward);

const Row<UnaryForward> forward_row({.name = "simd", .launch = FOVEA_SIMD(forward)});
const Row<UnaryBackward> backward_row({.name = "simd", .launch = FOVEA_SIMD(backward)});

}  // namespace
}  // namespace fovea::kernels
#endif
