// Vectors along the inner axis, wherever neighbours there share their position.
#include "kernels/ops/indexing/indexing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/indexing/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {
namespace {

void argmax(const ArgMax& call, const Context& /*context*/) {
  const int64_t length = call.x.dim(1);
  const int64_t inner = call.x.dim(2);
  const float* x = call.x.data();
  auto* positions = call.positions.data<int32_t>();
  parallel_ranges(
      call.x.dim(0), grain_for(length * inner), [=](int64_t begin, int64_t end) HWY_ATTR {
        for (int64_t o = begin; o < end; ++o) {
          for_each_vector(
              0, inner, [=, first = x + o * length * inner](auto d, int64_t i) HWY_ATTR {
                const hn::RebindToSigned<decltype(d)> integers;
                auto best = hn::LoadU(d, first + i);
                auto winner = hn::Zero(integers);
                for (int32_t k = 1; k < length; ++k) {
                  const auto value = hn::LoadU(d, first + k * inner + i);
                  const auto stays = hn::Or(hn::Le(value, best), hn::IsNaN(best));
                  best = hn::IfThenElse(stays, best, value);
                  winner =
                      hn::IfThenElse(hn::RebindMask(integers, stays), winner, hn::Set(integers, k));
                }
                hn::StoreU(winner, integers, positions + o * inner + i);
              });
        }
      });
}

void move_run(const float* from, float* to, int64_t count, bool accumulate) {
  for_each_vector(0, count, [=](auto d, int64_t i) HWY_ATTR {
    store(d, hn::LoadU(d, from + i), to + i, accumulate);
  });
}

void gather_matrix(const PositionView<float>& view, int64_t o) {
  for (int64_t k = 0; k < view.count; ++k) {
    if (const int64_t at = view.source(o, k, 0); view.is_list && at >= 0) {
      move_run(view.from + at, view.to.data + (o * view.count + k) * view.inner, view.inner,
               view.to.accumulate);
    } else {
      for (int64_t i = 0; i < view.inner; ++i) view.gather(o, k, i);
    }
  }
}

void scatter_matrix(const PositionView<float>& view, int64_t o) {
  if (!view.is_list) {
    for (int64_t i = 0; i < view.inner; ++i) view.scatter(o, i);
    return;
  }
  const int64_t size = view.length * view.inner;
  if (!view.to.accumulate) std::fill_n(view.to.data + o * size, size, 0.0F);
  for (int64_t k = 0; k < view.count; ++k) {
    if (const int64_t at = view.source(o, k, 0); at >= 0)
      move_run(view.from + (o * view.count + k) * view.inner, view.to.data + at, view.inner, true);
  }
}

void gather(const Gather& call, const Context& /*context*/) {
  const PositionView<float> view(call);
  parallel_ranges(view.outer, grain_for(view.count * view.inner), [&](int64_t begin, int64_t end) {
    for (int64_t o = begin; o < end; ++o)
      (call.is_gradient ? scatter_matrix : gather_matrix)(view, o);
  });
}

}  // namespace
}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fovea::kernels {
namespace {

HWY_EXPORT(argmax);
HWY_EXPORT(gather);

const Row<ArgMax> argmax_row({.name = "simd", .launch = FOVEA_SIMD(argmax)});
const Row<Gather> gather_row({.name = "simd", .launch = FOVEA_SIMD(gather)});

}  // namespace
}  // namespace fovea::kernels
#endif
