// A block for each sample's group. It reads the group two or three times, mostly from the cache.
#include <algorithm>

#include "kernels/cuda/column_block.cuh"
#include "kernels/cuda/indices.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/ops/group_norm/group_norm.h"

namespace fovea::kernels::group_norm_blocks {
namespace {

struct Groups {
  Groups(const Tensor& x, const Tensor& statistics)
      : sizes(x, statistics),
        width(static_cast<int>(sizes.width())),
        count(static_cast<int>(sizes.count())),
        by_width(width) {}

  /// A short row of layer normalisation gets only a warp.
  Geometry geometry() const {
    const int64_t warps =
        std::min<int64_t>(ceil_div(count, int64_t{8} * kWarpThreads), kWarpThreads);
    return Geometry{blocks_for(sizes.samples * sizes.groups, 1),
                    static_cast<unsigned>(warps * kWarpThreads), kWarpThreads * sizeof(float)}
        .early();
  }

  /// Calls visit(index, channel) for this thread's share of its block's group.
  template <class Visit>
  __device__ void for_each(Visit visit) const {
    const auto groups = static_cast<unsigned>(sizes.groups);
    const int64_t start = blockIdx.x / groups * sizes.pixels * sizes.channels;
    const int first_channel = static_cast<int>(blockIdx.x % groups) * width;
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) {
      const int pixel = by_width.divide(i);
      const int channel = first_channel + i - pixel * width;
      visit(start + pixel * sizes.channels + channel, channel);
    }
  }

  /// Every thread gets the group's mean of term(index, channel).
  template <class Term>
  __device__ float average(Term term) const {
    auto& warp_sums = shared_memory<float[kWarpThreads]>();
    float sum = 0;
    for_each([&](int64_t i, int c) { sum += term(i, c); });
    sum = warp_sum(sum);
    const unsigned lane = threadIdx.x % kWarpThreads;
    if (lane == 0) warp_sums[threadIdx.x / kWarpThreads] = sum;
    __syncthreads();
    sum = warp_sum(lane < blockDim.x / kWarpThreads ? warp_sums[lane] : 0);
    __syncthreads();  // The next average overwrites the sums.
    return sum / static_cast<float>(count);
  }

  GroupSizes sizes;
  int width;
  int count;
  Divisor by_width;
};

template <class T>
__global__ void __launch_bounds__(kWarpThreads* kWarpThreads)
    forward_kernel(Groups groups, float epsilon, const T* x, const float* weight, const float* bias,
                   T* y, float* statistics) {
  wait_for_earlier_kernels();
  const float mean = groups.average([&](int64_t i, int) { return float{x[i]}; });
  const float variance =
      groups.average([&](int64_t i, int) { return (x[i] - mean) * (x[i] - mean); });
  const float scale = 1 / sqrtf(variance + epsilon);
  if (threadIdx.x < 2)
    statistics[int64_t{blockIdx.x} * 2 + threadIdx.x] = threadIdx.x == 0 ? mean : scale;
  groups.for_each([&](int64_t i, int c) { y[i] = (x[i] - mean) * scale * weight[c] + bias[c]; });
}

template <class T>
__global__ void __launch_bounds__(kWarpThreads* kWarpThreads)
    backward_kernel(Groups groups, const T* x, const float* weight, const float* statistics,
                    const T* dy, OutputView<T> dx, T* normalised) {
  wait_for_earlier_kernels();
  const float mean = statistics[int64_t{blockIdx.x} * 2];
  const float scale = statistics[int64_t{blockIdx.x} * 2 + 1];
  const float through_mean = groups.average([&](int64_t i, int c) { return dy[i] * weight[c]; });
  const float through_variance =
      groups.average([&](int64_t i, int c) { return dy[i] * weight[c] * (x[i] - mean) * scale; });
  groups.for_each([&](int64_t i, int c) {
    const float value = (x[i] - mean) * scale;
    normalised[i] = value;
    dx.store(i, scale * (dy[i] * weight[c] - through_mean - value * through_variance));
  });
}

void forward(const GroupNormForward& call, const Context& context) {
  const Groups groups(call.x, call.statistics);
  with_storage(call.x.dtype(), [&]<class T>(T) {
    launch(forward_kernel<T>, groups.geometry(), context, groups, call.epsilon, call.x.data<T>(),
           call.weight.data(), call.bias.data(), call.y.data<T>(), call.statistics.data());
  });
}

void backward(const GroupNormBackward& call, const Context& context) {
  const Groups groups(call.x, call.statistics);
  with_storage(call.x.dtype(), [&]<class T>(T) {
    launch(backward_kernel<T>, groups.geometry(),
           context.moving(call.x, call.weight, call.statistics, call.dy, call.dx, call.normalised),
           groups, call.x.data<T>(), call.weight.data(), call.statistics.data(), call.dy.data<T>(),
           OutputView<T>(call.dx), call.normalised.data<T>());
  });
}

template <class Pass>
Variant<Pass> variant(void (*launcher)(const Pass&, const Context&)) {
  return {
      .name = "block_per_group",
      .device = kThisDevice,
      .supports = [](const Pass& call) { return call.x.size() / call.x.dim(0) < INT32_MAX / 2; },
      .launch = launcher,
      .takes_16_bits = true};
}

const Row<GroupNormForward> forward_row(variant(forward));
const Row<GroupNormBackward> backward_row(variant(backward));

}  // namespace
}  // namespace fovea::kernels::group_norm_blocks
