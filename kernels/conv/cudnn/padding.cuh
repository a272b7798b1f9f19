// The launches on either side of a library's convolution. It may want more channels than a tensor
// has, and it leaves the bias, residual and activation undone.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/cuda/pack.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// A tensor as the library has it: with more channels or a longer first axis, or just the same.
struct Padded {
  int64_t bytes() const { return sizes.size() * size_of(dtype); }

  void* data;
  DType dtype;
  Nhwc sizes;
};

struct Finishing {
  bool is_needed() const { return bias || residual || !activation.is_identity(); }

  Tensor bias = {};
  Tensor residual = {};
  Activation activation = {};
};

/// The padding is zeros.
void pad(const Tensor& from, const Nhwc& sizes, const Padded& to, const Context& context);
/// `from` may be `to` itself.
void unpad(const Padded& from, const Finishing& finishing, const Output& to, const Nhwc& sizes,
           const Context& context);

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
