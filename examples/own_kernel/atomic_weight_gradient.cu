// A variant of your own: one pass, for 1x1 convolutions only, with atomics. To build it in:
//
//   FOVEA_CMAKE_ARGS=-DFOVEA_KERNEL_DIRS=examples/own_kernel ./run doctor --device emu
#include "kernels/conv/conv.h"
#include "kernels/copy/copy.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/example.h"

namespace fovea::kernels {
namespace {

constexpr int64_t kPixelsPerThread = 8;

__global__ void gradient_kernel(int64_t pixels, int64_t inputs, int64_t outputs, const float* x,
                                const float* dy, float* dw) {
  const int64_t weight = thread_item() % (inputs * outputs);
  const int64_t first = thread_item() / (inputs * outputs) * kPixelsPerThread;
  if (first >= pixels) return;
  float sum = 0;
  for (int64_t pixel = first; pixel < min(pixels, first + kPixelsPerThread); ++pixel) {
    sum += dy[pixel * outputs + weight / inputs] * x[pixel * inputs + weight % inputs];
  }
  atomicAdd(dw + weight, sum);
}

bool supports(const ConvWeightGradient& call) {
  const auto is_plain = [](const Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.padding == 0;
  };
  return is_plain(call.problem.rows) && is_plain(call.problem.columns) && call.problem.groups == 1;
}

void weight_gradient(const ConvWeightGradient& call, const Context& context) {
  const ConvProblem& p = call.problem;
  const int64_t pixels = p.x().size() / p.in_channels;
  if (!call.dw.accumulate) fill(call.dw.tensor, 0);
  launch(gradient_kernel, thread_each(ceil_div(pixels, kPixelsPerThread) * p.w().size()), context,
         pixels, p.in_channels, p.out_channels, call.x.data(), call.dy.data(),
         call.dw.tensor.data());
}

ConvWeightGradient example(Example& draw) {
  const int64_t inputs = draw.size(20);
  return ConvWeightGradient::example_for(
      ConvProblem::from({2, draw.size(9), draw.size(9), inputs}, {draw.size(20), 1, 1, inputs}, {}),
      draw);
}

const Row<ConvWeightGradient> row({.name = "atomic",
                                   .device = kThisDevice,
                                   .rung = 0,  // Only with --kernel conv=atomic.
                                   .supports = supports,
                                   .launch = weight_gradient,
                                   .is_deterministic = false,
                                   .example = example});

}  // namespace
}  // namespace fovea::kernels
