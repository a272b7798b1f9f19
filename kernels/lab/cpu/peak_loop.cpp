// Twelve independent sums keep the multiply-add units full.
#include "kernels/lab/measure.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/lab/cpu/peak_loop.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

constexpr int kSums = 12;

float spin(int iterations, float seed) {
  const Floats d;
  const auto factor = hn::Set(d, seed + 0.5F);
  hn::Vec<Floats> sums[kSums];
#pragma GCC unroll 12
  for (int i = 0; i < kSums; ++i) sums[i] = hn::Set(d, seed + static_cast<float>(i));
  for (int step = 0; step < iterations; ++step) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  auto total = hn::Zero(d);
#pragma GCC unroll 12
  for (const auto& sum : sums) total = hn::Add(total, sum);
  return hn::GetLane(total);
}

void peak_loop(const PeakLoop& call, const Context& /*context*/) {
  const int64_t tasks = int64_t{256} * thread_count();
  parallel_for(tasks, [&](int64_t /*task*/) HWY_ATTR {
    if (spin(call.iterations, *call.sink) < 0) *call.sink = 1;
  });
  *call.flops = 2 * kLanes * kSums * call.iterations * tasks;
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(peak_loop);
const Row<PeakLoop> row({.name = "simd", .launch = FOVEA_SIMD(peak_loop)});

}  // namespace
}  // namespace fovea::kernels
#endif
