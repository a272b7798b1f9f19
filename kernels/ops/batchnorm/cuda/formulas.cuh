// Batchnorm's arithmetic for one thread's kWidth channels, whose constants stay in its registers.
// Its own kernels and convolution's epilogues share it, so they agree on every bit.
#pragma once

#include "kernels/cuda/pack.cuh"
#include "kernels/ops/batchnorm/batchnorm.h"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Sums of value - pivot and of its square; see moments.h.
template <int kWidth>
__device__ void add_moments(Sums<kWidth, 2>& sums, const Pack<kWidth>& values,
                            const Pack<kWidth>& pivot) {
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    sums.of[0][i] += values[i] - pivot[i];
    sums.of[1][i] += (values[i] - pivot[i]) * (values[i] - pivot[i]);
  }
}

/// The part of BatchNormInputs that has a value for each channel.
struct NormView {
  NormView() = default;
  explicit NormView(const BatchNormInputs& in)
      : epsilon(in.epsilon),
        activation(in.activation),
        mean(in.mean.data()),
        variance(in.variance.data()),
        weight(in.weight.data()),
        bias(in.bias.data()),
        slope(in.slope.data()) {}

  static int64_t bytes(const BatchNormInputs& in) { return 4 * bytes_moved(in.mean); }

  float epsilon = 0;
  Activation activation;
  const float* mean = nullptr;
  const float* variance = nullptr;
  const float* weight = nullptr;
  const float* bias = nullptr;
  const float* slope = nullptr;
};

/// One channel's row of BatchNormSums::sums.
using GradientSums = Pack<4>;

template <int kWidth>
struct Normaliser {
  using Values = Pack<kWidth>;

  __device__ Normaliser(const NormView& in, int64_t first_channel)
      : activation(in.slope != nullptr ? Activation::leaky_relu(*in.slope) : in.activation),
        mean(Values::load(in.mean + first_channel)),
        inverse_deviation(Values::load(in.variance + first_channel)),
        weight(Values::load(in.weight + first_channel)),
        bias(Values::load(in.bias + first_channel)) {
#pragma unroll
    for (float& value : inverse_deviation.values) value = 1 / sqrtf(value + in.epsilon);
  }

  __device__ float normalised(float x, int i) const { return (x - mean[i]) * inverse_deviation[i]; }

  /// Before the residual and the activation.
  __device__ Values z(Values x) const {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) x[i] = fmaf(normalised(x[i], i), weight[i], bias[i]);
    return x;
  }

  /// The gradient before a curve. The functions below deal only with rectifiers, so that
  /// convolution's epilogue, which is short of registers, has no curves in it.
  __device__ Values through_curve(Values dy, const Values& z) const {
    if (!activation.is_curved()) return dy;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) dy[i] *= curve_derivative(activation.curve, z[i]);
    return dy;
  }

  __device__ Values dz(Values dy, const Values& z) const {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) dy[i] *= activation.rectifier_derivative(z[i]);
    return dy;
  }

  /// Adds one row's terms to the gradients of the bias, the weight and the slope. Returns its dz.
  __device__ Values add_gradients(Sums<kWidth, 3>& sums, const Values& dy, const Values& x,
                                  const Values& z) const {
    const Values gradient = dz(dy, z);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      sums.of[0][i] += gradient[i];
      sums.of[1][i] += gradient[i] * normalised(x[i], i);
      sums.of[2][i] += dy[i] * fminf(z[i], 0);
    }
    return gradient;
  }

  Activation activation;
  Values mean;
  Values inverse_deviation;
  Values weight;
  Values bias;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
