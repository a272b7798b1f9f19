// Fills SliceSums from rows in memory.
#if defined(FOVEA_KERNELS_BATCHNORM_CPU_SLICE_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_BATCHNORM_CPU_SLICE_SUMS_INL_H
#undef FOVEA_KERNELS_BATCHNORM_CPU_SLICE_SUMS_INL_H
#else
#define FOVEA_KERNELS_BATCHNORM_CPU_SLICE_SUMS_INL_H
#endif

#include "kernels/cpu/simd-inl.h"
#include "kernels/ops/batchnorm/cpu/slice_sums.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

/// Of `channels` neighbours from x on, in rows that lie `stride` apart.
inline void sum_moments(const float* x, int64_t rows, int64_t stride, int64_t channels,
                        SliceSums::Slice to) {
  constexpr int64_t kRowsAtOnce = 8;  // Their sums stay in registers.
  std::copy_n(x, channels, to.pivots);
  std::fill_n(to.sums, channels, 0.0F);
  std::fill_n(to.squares, channels, 0.0F);
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t end = std::min(rows, first + kRowsAtOnce);
    for_each_vector(0, channels, [=](auto d, int64_t c) HWY_ATTR {
      const auto pivot = hn::LoadU(d, to.pivots + c);
      auto sum = hn::Zero(d);
      auto squares = hn::Zero(d);
      for (int64_t row = first; row < end; ++row) {
        const auto offset = hn::LoadU(d, x + row * stride + c) - pivot;
        sum = sum + offset;
        squares = hn::MulAdd(offset, offset, squares);
      }
      store(d, sum, to.sums + c, true);
      store(d, squares, to.squares + c, true);
    });
  }
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
