// The hash of dropout.h, on a vector of indices at a time.
#include "kernels/ops/dropout/dropout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/dropout/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

template <class D, class V = hn::Vec<D>>
HWY_INLINE V mix_lanes(D d, V bits) {
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(d, kMixFirst));
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)), hn::Set(d, kMixSecond));
  return hn::Xor(bits, hn::ShiftRight<16>(bits));
}

void draw_mask(const DropoutMask& call, const Context& /*context*/) {
  const DropoutKey key(call.seed, *call.counter.data<int64_t>());
  const int32_t threshold = call.threshold();
  const float kept = call.kept_value();
  float* mask = call.mask.data();
  parallel_vectors(call.mask.size(), [=](auto d, int64_t i) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> words;
    const hn::RebindToSigned<decltype(d)> integers;
    const auto indices =
        hn::Add(hn::Iota(words, 0), hn::Set(words, static_cast<uint32_t>(i) + key.inner));
    const auto bits =
        mix_lanes(words, hn::Xor(mix_lanes(words, indices), hn::Set(words, key.outer)));
    const auto dropped =
        hn::Lt(hn::BitCast(integers, hn::ShiftRight<1>(bits)), hn::Set(integers, threshold));
    hn::StoreU(hn::IfThenZeroElse(hn::RebindMask(d, dropped), hn::Set(d, kept)), d, mask + i);
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(draw_mask);
const Row<DropoutMask> row({.name = "simd", .launch = FOVEA_SIMD(draw_mask)});

}  // namespace
}  // namespace fovea::kernels
#endif
