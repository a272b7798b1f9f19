// A variant to copy: the forward pass of 1x1 convolutions, with a thread for each output.
#include "kernels/conv/conv.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/example.h"

namespace fovea::kernels {
namespace {

__global__ void forward_kernel(ConvProblem p, Activation activation, const float* x, const float* w,
                               const float* bias, const float* residual, float* y) {
  const int64_t item = thread_item();
  if (item >= p.y().size()) return;
  const auto [image, row, column, filter] = p.y().position(item);
  const float* pixel = x + p.x().index(image, row * p.rows.stride, column * p.columns.stride, 0);
  float sum = bias != nullptr ? bias[filter] : 0;
  for (int64_t c = 0; c < p.in_channels; ++c) sum += pixel[c] * w[filter * p.in_channels + c];
  if (residual != nullptr) sum += residual[item];
  y[item] = activation.apply(sum);
}

void forward(const ConvForward& call, const Context& context) {
  launch(forward_kernel, thread_each(call.y.size()), context, call.problem, call.activation,
         call.x.data(), call.w.data(), call.bias.data(), call.residual.data(), call.y.data());
}

bool supports(const ConvForward& call) {
  const auto is_plain = [](const Axis& axis) { return axis.taps == 1 && axis.padding == 0; };
  return is_plain(call.problem.rows) && is_plain(call.problem.columns) && call.problem.groups == 1;
}

/// Few of the checker's own examples are 1x1, so it gets these.
ConvForward example(Example& draw) {
  const int64_t inputs = draw.size(20);
  return ConvForward::example_for(
      ConvProblem::from({2, draw.size(9), draw.size(9), inputs}, {draw.size(20), 1, 1, inputs},
                        {.stride = draw.size(2)}),
      draw);
}

const Row<ConvForward> row({.name = "pointwise",
                            .device = kThisDevice,
                            .rung = 0,  // Only with --kernel conv=pointwise.
                            .supports = supports,
                            .launch = forward,
                            .example = example});

}  // namespace
}  // namespace fovea::kernels
