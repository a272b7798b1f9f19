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

/// Of `channels` neighbours in each of some rows. row_at(i) is where they start in row i.
/// Unless they are the slice's first rows, their sums are added to those so far.
template <class RowAt>
void sum_moments(const RowAt& row_at, int64_t rows, int64_t channels, SliceSums::Slice to,
                 bool is_first) {
  constexpr int64_t kRowsAtOnce = 8;  // Their sums stay in registers.
  if (is_first) copy_floats(row_at(0), channels, to.pivots);
  for (int64_t first = 0; first < rows; first += kRowsAtOnce, is_first = false) {
    const int64_t end = std::min(rows, first + kRowsAtOnce);
    for_each_vector(0, channels, [=](auto d, int64_t c) HWY_ATTR {
      const auto pivot = hn::LoadU(d, to.pivots + c);
      auto sum = hn::Zero(d);
      auto squares = hn::Zero(d);
      for (int64_t row = first; row < end; ++row) {
        const auto offset = hn::LoadU(d, row_at(row) + c) - pivot;
        sum = sum + offset;
        squares = hn::MulAdd(offset, offset, squares);
      }
      store(d, sum, to.sums + c, !is_first);
      store(d, squares, to.squares + c, !is_first);
    });
  }
}

/// The same for rows that lie `stride` apart, from x on.
inline void sum_moments(const float* x, int64_t rows, int64_t stride, int64_t channels,
                        SliceSums::Slice to) {
  sum_moments([=](int64_t row) { return x + row * stride; }, rows, channels, to, /*is_first=*/true);
}

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
