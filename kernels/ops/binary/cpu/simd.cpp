// Vectors along the last axis, on which each operand either advances or stands still.
#include "kernels/ops/binary/binary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/binary/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

template <BinaryKind kKind, class D, class V = hn::Vec<D>>
HWY_INLINE V value(D d, V a, V b) {
  switch (kKind) {
    case BinaryKind::Add: return hn::Add(a, b);
    case BinaryKind::Subtract: return hn::Sub(a, b);
    case BinaryKind::Multiply: return hn::Mul(a, b);
    case BinaryKind::Divide: return hn::Div(a, b);
    case BinaryKind::Prelu: return hn::IfThenElse(hn::Gt(a, hn::Zero(d)), a, hn::Mul(a, b));
    case BinaryKind::PreluSlope: return hn::IfThenElse(hn::Gt(a, hn::Zero(d)), hn::Set(d, 1), b);
    case BinaryKind::Equal: return hn::IfThenElseZero(hn::Eq(a, b), hn::Set(d, 1));
    case BinaryKind::NotEqual: return hn::IfThenZeroElse(hn::Eq(a, b), hn::Set(d, 1));
    case BinaryKind::Less: return hn::IfThenElseZero(hn::Lt(a, b), hn::Set(d, 1));
    case BinaryKind::LessOrEqual: return hn::IfThenElseZero(hn::Le(a, b), hn::Set(d, 1));
    case BinaryKind::KeepIf: return hn::IfThenZeroElse(hn::Eq(b, hn::Zero(d)), a);
    case BinaryKind::KeepUnless: return hn::IfThenElseZero(hn::Eq(b, hn::Zero(d)), a);
  }
  return a;
}

template <BinaryKind kKind>
void apply_run(const float* a, const float* b, Offsets stride, int64_t length, float* y,
               bool accumulate) {
  for_each_vector(0, length, [=](auto d, int64_t i) HWY_ATTR {
    const auto left = stride.first == 0 ? hn::Set(d, *a) : hn::LoadU(d, a + i);
    const auto right = stride.second == 0 ? hn::Set(d, *b) : hn::LoadU(d, b + i);
    store(d, value<kKind>(d, left, right), y + i, accumulate);
  });
}

void apply(const Binary& call, const Context& /*context*/) {
  const StridedWalk walk = call.walk();
  const float* a = call.a.data();
  const float* b = call.b.data();
  const OutputView<float> y(call.y);
  decltype(&apply_run<BinaryKind::Add>) run = nullptr;
  with_constant<kBinaryKinds>(call.kind,
                              [&](auto kind) { run = apply_run<decltype(kind)::value>; });
  parallel_ranges(walk.count, grain_for(1), [&](int64_t begin, int64_t end) {
    walk.for_each_run(begin, end, [&](int64_t index, Offsets at, int64_t length) {
      run(a + at.first, b + at.second, walk.last_stride(), length, y.data + index, y.accumulate);
    });
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(apply);
const Row<Binary> row({.name = "simd", .launch = FOVEA_SIMD(apply)});

}  // namespace
}  // namespace fovea::kernels
#endif
