// The work that the CPU's convolutions do for the ops before and after them, on values that are in
// the cache anyway. neighbours.cpp has the bodies.
#if defined(FOVEA_KERNELS_CONV_CPU_NEIGHBOURS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_CONV_CPU_NEIGHBOURS_INL_H
#undef FOVEA_KERNELS_CONV_CPU_NEIGHBOURS_INL_H
#else
#define FOVEA_KERNELS_CONV_CPU_NEIGHBOURS_INL_H
#endif

#include <array>
#include <optional>

#include "kernels/conv/cpu/band.h"
#include "kernels/conv/cpu/shared-inl.h"
#include "kernels/ops/batchnorm/cpu/formula-inl.h"
#include "kernels/ops/batchnorm/cpu/slice_sums.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

/// Reads a convolution's input, through its InputNorm if it has one.
class InputReader {
 public:
  explicit InputReader(const InputNorm* norm) {
    if (norm != nullptr && norm->mean) formula_ = table_.emplace(*norm).formula();
  }
  InputReader(const InputReader&) = delete;
  InputReader& operator=(const InputReader&) = delete;

  /// Null if the values are read as they are.
  const Formula* formula() const { return table_ ? &formula_ : nullptr; }

  /// Copies `count` channels of one pixel. `from` points at the first, which is number `channel`.
  HWY_INLINE void copy(const float* from, int64_t channel, int64_t count, float* to) const {
    if (!table_) return copy_floats(from, count, to);
    for_each_vector(0, count, [=, formula = formula_](auto d, int64_t c) HWY_ATTR {
      const auto z = formula.scaled(d, hn::LoadU(d, from + c), channel + c);
      hn::StoreU(rectify(d, z, formula.activation), d, to + c);
    });
  }

  /// For a Band. It is null if the values are read as they are.
  Band::CopyPixels pixel_copier(int64_t channels) const;

 private:
  std::optional<NormTable> table_;
  Formula formula_ = {};
};

/// With a FusedPool, the correlation leaves out a last odd row and column, which the pool would
/// ignore, and its `out` is the pooled tensor.
Correlation cropped_for_pool(Correlation p);

/// Pools a strip of results that is two pixels high, and stores what Tensors::finish would. Pixels
/// lie `step` apart in `upper` and `lower`. Pooled pixel i goes to places[i] + channel.
void store_pooled(const Tensors& tensors, const float* upper, const float* lower, int64_t step,
                  std::span<const int64_t> places, int64_t channel, int64_t count);

/// The sums that a neighbouring batchnorm wants of the results: its statistics going forward, and
/// its BatchNormSums going back. The pixels are cut into slices by shape alone.
class ResultSums {
 public:
  ResultSums(const Tensors& tensors, int64_t slices, int64_t channels);

  /// The other tensors that add() will read, laid out as the results. Either may be null.
  std::array<const float*, 2> also_read() const;

  /// For `count` channels of the stored results at those places. `is_first` says that
  /// they are the first of their slice.
  void add(int64_t slice, std::span<const int64_t> places, int64_t channel, int64_t count,
           bool is_first);

  /// After every slice and channel has been added.
  void finish() const;

 private:
  int64_t pitch() const { return round_up(3 * channels_, kWidestVector); }

  const Tensors& tensors_;
  int64_t slices_;
  int64_t channels_;
  std::optional<SliceSums> moments_;
  std::optional<NormTable> table_;
  Tensor gradient_sums_;
};

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
