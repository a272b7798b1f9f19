#include "kernels/conv/cuda/convert.cuh"

#include "kernels/cuda/ptx.cuh"

namespace fovea::kernels {
namespace {

__global__ void to_library_kernel(Conversion conversion, const float* from, float* to) {
  const int64_t item = thread_item();
  if (item >= ceil_div(conversion.theirs.size(), conversion.is_narrow() ? 2 : 1)) return;
  const auto value = [&](int64_t index) {
    const int64_t channel = index % conversion.theirs.channels;
    const int64_t source = index / conversion.theirs.channels * conversion.ours.channels + channel;
    return channel < conversion.ours.channels && source < conversion.ours.size() ? from[source] : 0;
  };
  reinterpret_cast<unsigned*>(to)[item] =
      conversion.is_narrow()
          ? ptx::round_pair(conversion.precision, value(2 * item), value(2 * item + 1))
          : __float_as_uint(value(item));
}

__global__ void from_library_kernel(Conversion conversion, const float* from, Finishing finishing,
                                    OutputView<float> to) {
  const int64_t item = thread_item();
  if (item >= conversion.ours.size()) return;
  const int64_t channel = item % conversion.ours.channels;
  const int64_t source = item / conversion.ours.channels * conversion.theirs.channels + channel;
  float value = conversion.is_narrow() ? ptx::widen(conversion.precision,
                                                    reinterpret_cast<const uint16_t*>(from)[source])
                                       : from[source];
  if (finishing.bias != nullptr) value += finishing.bias[channel];
  if (finishing.residual != nullptr) value += finishing.residual[item];
  to.store(item, finishing.activation.apply(value));
}

}  // namespace

inline namespace FOVEA_GPU {

void convert_to_library(const Conversion& conversion, const float* from, float* to,
                        const Context& context) {
  launch(to_library_kernel, thread_each(conversion.floats()), context, conversion, from, to);
}

void convert_from_library(const Conversion& conversion, const float* from,
                          const Finishing& finishing, OutputView<float> to,
                          const Context& context) {
  launch(from_library_kernel, thread_each(conversion.ours.size()), context, conversion, from,
         finishing, to);
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
