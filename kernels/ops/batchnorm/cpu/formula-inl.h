// Batchnorm's forward formula on the CPU. Its own kernels and the convolutions that take on its
// work all use this one, so they agree on the sign of every z.
#if defined(FOVEA_KERNELS_BATCHNORM_CPU_FORMULA_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEA_KERNELS_BATCHNORM_CPU_FORMULA_INL_H
#undef FOVEA_KERNELS_BATCHNORM_CPU_FORMULA_INL_H
#else
#define FOVEA_KERNELS_BATCHNORM_CPU_FORMULA_INL_H
#endif

#include <cmath>
#include <vector>

#include "kernels/cpu/curves-inl.h"
#include "kernels/ops/batchnorm/batchnorm.h"

HWY_BEFORE_NAMESPACE();
namespace fovea::kernels::HWY_NAMESPACE {

inline float inverse_deviation(const BatchNormInputs& in, int64_t channel) {
  return 1 / std::sqrt(in.variance.data()[channel] + in.epsilon);
}

/// It is cheap to copy, so that a loop can have one in its registers.
struct Formula {
  template <class D>
  HWY_INLINE hn::Vec<D> centred(D d, hn::Vec<D> value, int64_t c) const {
    return value - hn::LoadU(d, mean + c);
  }

  template <class D>
  HWY_INLINE hn::Vec<D> scaled(D d, hn::Vec<D> value, int64_t c) const {
    return hn::MulAdd(centred(d, value, c), hn::LoadU(d, scale + c), hn::LoadU(d, bias + c));
  }

  // These read element i of the tensors, which is of channel c.

  template <class D>
  HWY_INLINE hn::Vec<D> centred_x(D d, int64_t i, int64_t c) const {
    return centred(d, load_streaming(d, x + i), c);
  }

  template <class D>
  HWY_INLINE hn::Vec<D> z(D d, int64_t i, int64_t c) const {
    const auto value = scaled(d, load_streaming(d, x + i), c);
    return residual != nullptr ? hn::Add(value, load_streaming(d, residual + i)) : value;
  }

  template <class D>
  HWY_INLINE hn::Vec<D> y(D d, int64_t i, int64_t c) const {
    if (activation.is_curved()) return curve_value(d, activation.curve, z(d, i, c));
    return rectify(d, z(d, i, c), activation);
  }

  const float* x;
  const float* residual;
  const float* mean;
  const float* scale;
  const float* bias;
  Activation activation;
};

/// Holds the numbers that a Formula reads for each channel, padded to whole vectors.
class NormTable {
 public:
  explicit NormTable(const BatchNormInputs& in)
      : in_(in), pitch_(round_up(in.mean.size(), kWidestVector)), values_(3 * pitch_) {
    const int64_t channels = in.mean.size();
    const float* weight = in.weight.data();
    const float* variance = in.variance.data();
    std::copy_n(in.mean.data(), channels, values_.data());
    std::copy_n(in.bias.data(), channels, values_.data() + 2 * pitch_);
    for (int64_t c = 0; c < channels; ++c)
      values_[pitch_ + c] = weight[c] * (1 / std::sqrt(variance[c] + in.epsilon));
  }

  Formula formula() const {
    const float* mean = values_.data();
    return {in_.x.data(),
            in_.residual.data(),
            mean,
            mean + pitch_,
            mean + 2 * pitch_,
            in_.slope ? Activation::leaky_relu(*in_.slope.data()) : in_.activation};
  }

 private:
  const BatchNormInputs& in_;
  int64_t pitch_;
  std::vector<float> values_;
};

}  // namespace fovea::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
