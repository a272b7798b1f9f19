// A warp for each row. Its lanes trade partial results by shuffles, with no shared memory.
#include "kernels/cuda/column_block.cuh"
#include "kernels/ops/softmax/softmax.h"

namespace fovea::kernels::softmax_warp_per_row {
namespace {

constexpr int kRowsPerBlock = kBlockThreads / kWarpThreads;

struct Rows {
  explicit Rows(const Tensor& tensor)
      : count(tensor.size() / tensor.dim(-1)), width(tensor.dim(-1)) {}

  Geometry geometry() const {
    return {blocks_for(count, kRowsPerBlock), dim3(kWarpThreads, kRowsPerBlock)};
  }
  __device__ static int64_t mine() { return int64_t{blockIdx.x} * kRowsPerBlock + threadIdx.y; }

  int64_t count;
  int64_t width;
};

__device__ float warp_max(float value) {
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

/// One row's log-softmax. The whole warp must construct it together.
template <class T>
struct LogSoftmax {
  __device__ LogSoftmax(const T* row, int64_t width) : x(row) {
    for (int64_t i = threadIdx.x; i < width; i += kWarpThreads) largest = fmaxf(largest, x[i]);
    largest = warp_max(largest);
    float sum = 0;
    for (int64_t i = threadIdx.x; i < width; i += kWarpThreads) sum += expf(x[i] - largest);
    log_sum = logf(warp_sum(sum));
  }

  __device__ float at(int64_t i) const { return x[i] - largest - log_sum; }

  const T* x;
  float largest = -INFINITY;
  float log_sum;
};

template <class T>
__global__ void forward_kernel(Rows rows, bool logarithm, const T* x, T* y) {
  if (Rows::mine() >= rows.count) return;  // The whole warp leaves together.
  const int64_t first = Rows::mine() * rows.width;
  const LogSoftmax<T> row(x + first, rows.width);
  for (int64_t i = threadIdx.x; i < rows.width; i += kWarpThreads) {
    y[first + i] = logarithm ? row.at(i) : expf(row.at(i));
  }
}

template <class T>
__global__ void backward_kernel(Rows rows, bool logarithm, const T* y, const T* dy,
                                OutputView<T> dx) {
  if (Rows::mine() >= rows.count) return;
  const int64_t first = Rows::mine() * rows.width + threadIdx.x;
  const int64_t end = (Rows::mine() + 1) * rows.width;
  float sum = 0;
  for (int64_t i = first; i < end; i += kWarpThreads) sum += dy[i] * (logarithm ? 1 : float{y[i]});
  sum = warp_sum(sum);
  for (int64_t i = first; i < end; i += kWarpThreads) {
    dx.store(i, logarithm ? dy[i] - expf(y[i]) * sum : y[i] * (dy[i] - sum));
  }
}

template <class T>
__global__ void cross_entropy_kernel(Rows rows, float smoothing, const T* logits,
                                     const int32_t* labels, float* losses, float* gradient) {
  if (Rows::mine() >= rows.count) return;
  const int64_t first = Rows::mine() * rows.width;
  const LogSoftmax<T> row(logits + first, rows.width);
  const int32_t label = labels[Rows::mine()];
  float loss = label >= 0 && label < rows.width ? 0 : NAN;
  for (int64_t i = threadIdx.x; i < rows.width; i += kWarpThreads) {
    const float target =
        smoothing / static_cast<float>(rows.width) + (i == label ? 1 - smoothing : 0);
    if (target > 0) loss -= target * row.at(i);
    gradient[first + i] = expf(row.at(i)) - target;
  }
  loss = warp_sum(loss);
  if (threadIdx.x == 0) losses[Rows::mine()] = loss;
}

void forward(const SoftmaxForward& call, const Context& context) {
  const Rows rows(call.x);
  with_storage(call.x.dtype(), [&]<class T>(T) {
    launch(forward_kernel<T>, rows.geometry(), context, rows, call.logarithm, call.x.data<T>(),
           call.y.data<T>());
  });
}

void backward(const SoftmaxBackward& call, const Context& context) {
  const Rows rows(call.y);
  with_storage(call.y.dtype(), [&]<class T>(T) {
    launch(backward_kernel<T>, rows.geometry(), context.moving(call.y, call.dy, call.dx), rows,
           call.logarithm, call.y.data<T>(), call.dy.data<T>(), OutputView<T>(call.dx));
  });
}

void cross_entropy(const CrossEntropy& call, const Context& context) {
  const Rows rows(call.logits);
  with_storage(call.logits.dtype(), [&]<class T>(T) {
    launch(cross_entropy_kernel<T>, rows.geometry(), context, rows, call.smoothing,
           call.logits.data<T>(), call.labels.data<int32_t>(), call.losses.data(),
           call.gradient.data());
  });
}

template <class Op>
Variant<Op> variant(void (*launcher)(const Op&, const Context&)) {
  return {.name = "warp_per_row", .device = kThisDevice, .launch = launcher, .takes_16_bits = true};
}

const Row<SoftmaxForward> forward_row(variant(forward));
const Row<SoftmaxBackward> backward_row(variant(backward));
const Row<CrossEntropy> cross_entropy_row(variant(cross_entropy));

}  // namespace
}  // namespace fovea::kernels::softmax_warp_per_row
