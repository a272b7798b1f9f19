// Compares one launch of a variant with the double-precision reference.
#pragma once

#include <functional>
#include <string>

#include "kernels/dispatch.h"

namespace fovea::kernels {

struct Verdict {
  double error = 0;     ///< The worst over the outputs.
  std::string failure;  ///< Empty if the variant passed.
  DType storage = DType::F32;
};

/// |actual - expected| / |expected| in the L2 norm. NaNs and infinities must stand in the same
/// places in both; otherwise the error is infinite, so no comparison can let a NaN pass.
double relative_error(const Tensor& actual, const Tensor& expected);

/// What a 16-bit `actual` would be, had it been moved towards `wanted` by up to half a step.
double unrounded(DType dtype, double actual, double wanted);

/// Like relative_error(), but a value that is stored in 16 bits is forgiven the half step that
/// rounding it to the nearest must cost. So a variant's tolerance holds in every storage type.
double error_beyond_rounding(const Tensor& actual, const Tensor& expected);

/// Moves `trial`'s tensors to the device between guard zones, calls `launch`, and checks that the
/// outputs match `expected`'s and that nothing else has changed.
Verdict judge(const Operands& trial, const Operands& expected, Device device, double tolerance,
              const std::function<void()>& launch);

/// Replaces each operand with a copy on the device.
void copy_operands(const Operands& operands, Device device);
bool outputs_are_identical(const Operands& a, const Operands& b);

/// Whether two launches on the same values give the same bits.
template <class Op>
bool repeats_itself(const Variant<Op>& variant, const Op& call) {
  Op first = call;
  Op second = call;
  for (Op* copy : {&first, &second}) {
    copy_operands(copy->operands(), variant.device);
    launch_variant(variant, *copy);
  }
  return outputs_are_identical(first.operands(), second.operands());
}

/// finish_unfused() works on the first output as it is stored. In 16 bits, one value that rounds
/// the other way would move its results, so they are expected
/// from the values that `trial` has stored.
template <class Op>
void expect_from_stored(Op call, Op trial, Op& expected) {
  const Tensor stored = *trial.operands().outputs.front();
  if (!is_16_bit(stored.dtype())) return;
  widen(call.operands());
  Tensor& first = *call.operands().outputs.front();
  first = stored.to(Device::Cpu).to(DType::F64);
  call.finish_unfused();
  first = *expected.operands().outputs.front();
  expected = call;
}

/// `call` has its tensors on the CPU, and is left unchanged.
template <class Op>
Verdict check_variant(const Variant<Op>& variant, const Op& call) {
  Op expected = call;
  widen(expected.operands());
  expected.reference();
  Op trial = call;
  return judge(trial.operands(), expected.operands(), variant.device, variant.tolerance, [&] {
    launch_variant(variant, trial);
    if constexpr (requires { call.finish_unfused(); }) {
      // A variant that has only fp32 and fuses that work does it before its result is cast.
      if (variant.takes_16_bits || !variant.fuses_everything)
        expect_from_stored(call, trial, expected);
    }
  });
}

}  // namespace fovea::kernels
