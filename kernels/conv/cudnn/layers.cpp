// cuDNN's batchnorm and pooling, as baselines for the kernel lab. They come from its older API,
// which is deprecated but is what PyTorch calls for batchnorm. It has no call for the statistics
// alone.
#include "kernels/conv/cudnn/library.h"
#include "kernels/conv/cudnn/plans.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/ops/pool/pool.h"
#include "kernels/ops/unary/unary.h"
#include "tensor/memory/backend.h"

namespace fovea::kernels::cudnn {
namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;

cudnnHandle_t handle_for(const Context& context) {
  check(CUDNN(cudnnSetStream)(handle(), static_cast<cudaStream_t>(context.stream)));
  return handle();
}

std::shared_ptr<cudnnTensorStruct> describe(const Nhwc& sizes, DType dtype) {
  cudnnTensorDescriptor_t created = nullptr;
  check(CUDNN(cudnnCreateTensorDescriptor)(&created));
  std::shared_ptr<cudnnTensorStruct> owned(created, CUDNN(cudnnDestroyTensorDescriptor));
  const cudnnDataType_t narrow = dtype == DType::BF16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_HALF;
  check(CUDNN(cudnnSetTensor4dDescriptor)(
      created, CUDNN_TENSOR_NHWC, is_16_bit(dtype) ? narrow : CUDNN_DATA_FLOAT,
      static_cast<int>(sizes.batch), static_cast<int>(sizes.channels),
      static_cast<int>(sizes.height), static_cast<int>(sizes.width)));
  return owned;
}

std::shared_ptr<cudnnTensorStruct> describe(const Tensor& images) {
  return describe(image_sizes("cuDNN", images.shape()), images.dtype());
}

// Batchnorm.

bool is_plain(const BatchNormInputs& in) {
  return in.x.rank() == 4 && in.x.size() < INT32_MAX && !in.residual && in.activation.is_identity();
}

void normalise(const BatchNormForward& call, const Context& context) {
  const BatchNormInputs& in = call.in;
  const auto images = describe(in.x);
  check(CUDNN(cudnnBatchNormalizationForwardInference)(
      handle_for(context), CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, images.get(), in.x.raw_data(),
      images.get(), call.y.raw_data(), describe({1, 1, 1, in.channels()}, DType::F32).get(),
      in.weight.data(), in.bias.data(), in.mean.data(), in.variance.data(), in.epsilon));
}

bool supports_backward(const BatchNormBackward& call) {
  const auto is_written = [](const Output& output) { return output.tensor && !output.accumulate; };
  return is_plain(call.in) && call.statistics_depend_on_x && is_written(call.dx) &&
         is_written(call.dweight) && is_written(call.dbias) && !call.dresidual.tensor &&
         call.dx.tensor.raw_data() != call.dy.raw_data();
}

/// The workspace holds 1 / sqrt(variance + epsilon), which cuDNN's forward pass would have saved.
void differentiate(const BatchNormBackward& call, const Context& context) {
  const BatchNormInputs& in = call.in;
  if (!context.library_call_only) {
    const Tensor shifted = in.variance.empty_like();
    const Tensor inverse = in.variance.empty_like();
    run(UnaryForward{{UnaryKind::Affine, 1, in.epsilon}, in.variance, shifted});
    run(UnaryForward{{UnaryKind::Power, -0.5F}, shifted, inverse});
    backend(Device::Cuda).copy(context.workspace, inverse.raw_data(), inverse.bytes());
  }
  const auto images = describe(in.x);
  check(CUDNN(cudnnBatchNormalizationBackward)(
      handle_for(context), CUDNN_BATCHNORM_SPATIAL_PERSISTENT, &kOne, &kZero, &kOne, &kZero,
      images.get(), in.x.raw_data(), images.get(), call.dy.raw_data(), images.get(),
      call.dx.tensor.raw_data(), describe({1, 1, 1, in.channels()}, DType::F32).get(),
      in.weight.data(), call.dweight.tensor.data(), call.dbias.tensor.data(), in.epsilon,
      in.mean.data(), context.workspace));
}

// Pooling.

/// cuDNN's windows never hang over the edge.
bool suits(const PoolProblem& p) {
  const auto fits = [](const Axis& axis) {
    return axis.output == (axis.input + 2 * axis.padding - axis.taps) / axis.stride + 1;
  };
  return fits(p.rows) && fits(p.columns) && p.x().size() < INT32_MAX;
}

std::shared_ptr<cudnnPoolingStruct> describe(const PoolProblem& p, bool is_max) {
  cudnnPoolingDescriptor_t created = nullptr;
  check(CUDNN(cudnnCreatePoolingDescriptor)(&created));
  std::shared_ptr<cudnnPoolingStruct> owned(created, CUDNN(cudnnDestroyPoolingDescriptor));
  const cudnnPoolingMode_t average = p.counts_padding ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  const auto of = [](int64_t size) { return static_cast<int>(size); };
  check(CUDNN(cudnnSetPooling2dDescriptor)(created, is_max ? CUDNN_POOLING_MAX : average,
                                           CUDNN_PROPAGATE_NAN, of(p.rows.taps), of(p.columns.taps),
                                           of(p.rows.padding), of(p.columns.padding),
                                           of(p.rows.stride), of(p.columns.stride)));
  return owned;
}

template <class Op>
void pool(const Op& call, const Context& context) {
  check(CUDNN(cudnnPoolingForward)(handle_for(context),
                                   describe(call.problem, std::is_same_v<Op, MaxPoolForward>).get(),
                                   &kOne, describe(call.x).get(), call.x.raw_data(), &kZero,
                                   describe(call.y).get(), call.y.raw_data()));
}

void unpool(const PoolProblem& p, bool is_max, const void* x, const void* y, const Tensor& dy,
            const Output& dx, const Context& context) {
  const auto small = describe(dy);
  const auto large = describe(dx.tensor);
  check(CUDNN(cudnnPoolingBackward)(handle_for(context), describe(p, is_max).get(), &kOne,
                                    small.get(), y, small.get(), dy.raw_data(), large.get(), x,
                                    dx.accumulate ? &kOne : &kZero, large.get(),
                                    dx.tensor.raw_data()));
}

/// cuDNN finds the winners again from x and y. So the workspace gets an x with 1 at each winner,
/// and a y of ones, which is possible only where windows do not overlap.
void unpool_maxima(const MaxPoolBackward& call, const Context& context) {
  float* y = context.workspace + round_up(call.dx.tensor.size(), 64);
  if (!context.library_call_only) {
    const Tensor ones = call.dy.empty_like();
    const Tensor marks = call.dx.tensor.empty_like();
    fill(ones, 1);
    const MaxPoolBackward marking{call.problem, ones, call.winners, {marks}};
    for (const Variant<MaxPoolBackward>& ours :
         table<MaxPoolBackward>()) {  // run() might choose this one.
      if (ours.device == Device::Cuda && !ours.is_vendor && can_serve(ours, marking))
        launch_variant(ours, marking);
    }
    backend(Device::Cuda).copy(context.workspace, marks.raw_data(), marks.bytes());
    backend(Device::Cuda).copy(y, ones.raw_data(), ones.bytes());
  }
  unpool(call.problem, /*is_max=*/true, context.workspace, y, call.dy, call.dx, context);
}

template <class Op>
Row<Op> row(bool (*supports)(const Op&), void (*launch)(const Op&, const Context&),
            int64_t (*workspace)(const Op&) = nullptr) {
  return Row<Op>({.name = "cudnn",
                  .device = Device::Cuda,
                  .rung = 0,
                  .supports = supports,
                  .workspace = workspace,
                  .launch = launch,
                  .is_deterministic = false,
                  .is_vendor = true,
                  .tolerance = 1e-2,
                  .is_available = is_available,
                  .describe = [](const Op&) { return "cuDNN " + version() + ", unfused"; },
                  .takes_16_bits = true});
}

const auto normalise_row = row<BatchNormForward>(
    [](const BatchNormForward& call) { return is_plain(call.in); }, normalise);
const auto differentiate_row =
    row<BatchNormBackward>(supports_backward, differentiate,
                           [](const BatchNormBackward& call) { return call.in.channels(); });
const auto max_row = row<MaxPoolForward>(
    [](const MaxPoolForward& call) { return suits(call.problem) && !call.winners; }, pool);
const auto average_row =
    row<AvgPoolForward>([](const AvgPoolForward& call) { return suits(call.problem); }, pool);
const auto unpool_maxima_row = row<MaxPoolBackward>(
    [](const MaxPoolBackward& call) {
      const PoolProblem& p = call.problem;
      return suits(p) && p.rows.taps <= p.rows.stride && p.columns.taps <= p.columns.stride;
    },
    unpool_maxima,
    [](const MaxPoolBackward& call) {
      return round_up(call.dx.tensor.size(), 64) + call.dy.size();
    });
const auto unpool_averages_row = row<AvgPoolBackward>(
    [](const AvgPoolBackward& call) { return suits(call.problem); },
    [](const AvgPoolBackward& call,
       const Context& context) {  // An average's gradient reads neither x nor y.
      unpool(call.problem, /*is_max=*/false, call.dx.tensor.raw_data(), call.dy.raw_data(), call.dy,
             call.dx, context);
    });

}  // namespace
}  // namespace fovea::kernels::cudnn
