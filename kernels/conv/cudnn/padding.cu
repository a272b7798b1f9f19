#include "kernels/conv/cudnn/padding.cuh"

namespace fovea::kernels {
namespace {

__global__ void pad_kernel(AnyFloats from, Nhwc ours, AnyFloats to, Nhwc theirs) {
  const int64_t item = thread_item();
  if (item >= theirs.size()) return;
  const int64_t channel = item % theirs.channels;
  const int64_t source = item / theirs.channels * ours.channels + channel;
  to.store(item, channel < ours.channels && source < ours.size() ? from.load<1>(source)[0] : 0);
}

template <int kWidth>
__global__ void unpad_kernel(AnyFloats from, Nhwc theirs, const float* bias, AnyFloats residual,
                             Activation activation, AnyFloats to, Nhwc ours) {
  const int64_t first = thread_item() * kWidth;
  if (first >= ours.size()) return;
  const int64_t channel = first % ours.channels;
  Pack<kWidth> values = from.load<kWidth>(first / ours.channels * theirs.channels + channel);
  if (bias != nullptr) values += Pack<kWidth>::load(bias + channel);
  if (residual.data != nullptr) values += residual.load<kWidth>(first);
#pragma unroll
  for (float& value : values.values) value = activation.apply(value);
  to.store(first, values);
}

}  // namespace

inline namespace FOVEA_GPU {

void pad(const Tensor& from, const Nhwc& sizes, const Padded& to, const Context& context) {
  launch(pad_kernel, thread_each(to.sizes.size()), context.moving(from, to.bytes()),
         AnyFloats(from), sizes, AnyFloats(to.data, to.dtype), to.sizes);
}

void unpad(const Padded& from, const Finishing& finishing, const Output& to, const Nhwc& sizes,
           const Context& context) {
  const AnyFloats residual(finishing.residual);
  const bool has_vectors = sizes.channels % 8 == 0 && is_aligned(to.tensor.raw_data()) &&
                           is_aligned(residual.data) && is_aligned(finishing.bias.data());
  launch(has_vectors ? unpad_kernel<8> : unpad_kernel<1>,
         thread_each(sizes.size() / (has_vectors ? 8 : 1)),
         context.moving(from.bytes(), finishing.bias, finishing.residual, to),
         AnyFloats(from.data, from.dtype), from.sizes, finishing.bias.data(), residual,
         finishing.activation, AnyFloats(to), sizes);
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
