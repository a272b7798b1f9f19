// The lab's random values, and the right answers to them.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/lab/rig.h"

namespace fovea::kernels {

/// Uniform from `low` to 1, at the speed of a copy. The values repeat, but not in step with any
/// axis.
Tensor quick_random(const Shape& shape, uint64_t seed, double low = -1);

/// Adjusts random inputs, so that a right answer does not hang on a rounding.
inline void condition(auto& /*call*/) {}
void condition(ConvForward& call);
void condition(ConvDataGradient& call);
void condition(ConvWeightGradient& call);
void condition(BatchNormBackward& call);

/// Replaces the outputs with new tensors that hold the right answer, in double precision.
void solve(auto& call) {
  widen(call.operands());
  call.reference();
}
/// A large convolution would take the reference hours. So these use the CPU's plainest fast kernel
/// for every value, and double precision for samples that take in every border and corner.
void solve(ConvForward& call);
void solve(ConvDataGradient& call);
void solve(ConvWeightGradient& call);

/// Adapts the expected outputs to those that depend on how `done` rounded its first.
template <class Op>
void allow_for(const Op& /*done*/, Op& /*expected*/) {}
void allow_for(const ConvForward& done, ConvForward& expected);

Deviation compare(const std::vector<Tensor*>& actual, const std::vector<Tensor*>& expected);

}  // namespace fovea::kernels
