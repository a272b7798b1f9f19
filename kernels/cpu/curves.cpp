// The curves that convolutions apply to their results.
#include "kernels/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/curves.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/curves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

template <Curve kCurve>
void apply_to_rows(float* data, std::span<const int64_t> rows, int64_t columns) {
  for (const int64_t row : rows) {
    for_each_vector(row, row + columns, [=](auto d, int64_t i) HWY_ATTR {
      hn::StoreU(curve_value(d, kCurve, hn::LoadU(d, data + i)), d, data + i);
    });
  }
}

}  // namespace

void apply_curve(Curve curve, float* data, std::span<const int64_t> rows, int64_t columns) {
  with_constant<kCurves>(
      curve, [&](auto known) { apply_to_rows<decltype(known)::value>(data, rows, columns); });
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
