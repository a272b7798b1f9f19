// Rung 1: a thread for each output, which reads everything it needs from global memory.
//
// It is the definition of each pass, and serves any problem. But every multiply-add costs two
// loads, so the GPU spends its time waiting for memory.
#include "kernels/conv/conv.h"
#include "kernels/cuda/launch.cuh"

namespace fovea::kernels {
namespace {

template <class T>
__global__ void forward_kernel(ConvProblem p, Activation activation, const T* x, const float* w,
                               const float* bias, const T* residual, T* y) {
  const int64_t item = thread_item();
  if (item >= p.y().size()) return;
  const Position out = p.y().position(item);
  const int64_t channels = p.group_inputs();
  const int64_t first_channel = out.channel / p.group_outputs() * channels;

  float sum = 0;
  for (int64_t r = 0; r < p.rows.taps; ++r) {
    for (int64_t s = 0; s < p.columns.taps; ++s) {
      const int64_t row = p.rows.input_at(out.row, r);
      const int64_t column = p.columns.input_at(out.column, s);
      if (!p.rows.inside(row) || !p.columns.inside(column)) continue;
      const T* pixel = x + p.x().index(out.image, row, column, first_channel);
      const float* tap = w + p.w().index(out.channel, r, s, 0);
      for (int64_t c = 0; c < channels; ++c) sum += pixel[c] * tap[c];
    }
  }
  if (bias != nullptr) sum += bias[out.channel];
  if (residual != nullptr) sum += residual[item];
  y[item] = activation.apply(sum);
}

template <class T>
__global__ void data_gradient_kernel(ConvProblem p, const T* dy, const float* w, OutputView<T> dx) {
  const int64_t item = thread_item();
  if (item >= p.x().size()) return;
  const Position in = p.x().position(item);
  const int64_t filters = p.group_outputs();
  const int64_t first_filter = in.channel / p.group_inputs() * filters;
  const int64_t filter_size = p.w().index(1, 0, 0, 0);

  float sum = 0;
  for (int64_t r = 0; r < p.rows.taps; ++r) {
    for (int64_t s = 0; s < p.columns.taps; ++s) {
      const int64_t row = p.rows.output_at(in.row, r);
      const int64_t column = p.columns.output_at(in.column, s);
      if (row < 0 || column < 0) continue;
      const T* pixel = dy + p.y().index(in.image, row, column, first_filter);
      const float* tap = w + p.w().index(first_filter, r, s, in.channel % p.group_inputs());
      for (int64_t k = 0; k < filters; ++k) sum += pixel[k] * tap[k * filter_size];
    }
  }
  dx.store(item, sum);
}

template <class T>
__global__ void weight_gradient_kernel(ConvProblem p, const T* x, const T* dy,
                                       OutputView<float> dw) {
  const int64_t item = thread_item();
  if (item >= p.w().size()) return;
  const auto [filter, r, s, c] = p.w().position(item);
  const int64_t channel = filter / p.group_outputs() * p.group_inputs() + c;

  float sum = 0;
  for (int64_t image = 0; image < p.batch; ++image) {
    for (int64_t out_row = 0; out_row < p.rows.output; ++out_row) {
      const int64_t row = p.rows.input_at(out_row, r);
      if (!p.rows.inside(row)) continue;
      float row_sum = 0;  // Two short sums round less than one long one.
      for (int64_t out_column = 0; out_column < p.columns.output; ++out_column) {
        const int64_t column = p.columns.input_at(out_column, s);
        if (!p.columns.inside(column)) continue;
        row_sum += x[p.x().index(image, row, column, channel)] *
                   dy[p.y().index(image, out_row, out_column, filter)];
      }
      sum += row_sum;
    }
  }
  dw.store(item, sum);
}

/// A stride may pass over some of x.
int64_t bytes_read(const ConvProblem& p) {
  return p.batch * p.rows.inputs_reached() * p.columns.inputs_reached() * p.in_channels *
         size_of(p.storage());
}

void forward(const ConvForward& call, const Context& context) {
  with_storage(call.x.dtype(), [&]<class T>(T) {
    launch(forward_kernel<T>, thread_each(call.y.size()),
           context.moving(bytes_read(call.problem), call.w, call.bias, call.residual, call.y),
           call.problem, call.activation, call.x.data<T>(), call.w.data(), call.bias.data(),
           call.residual.data<T>(), call.y.data<T>());
  });
}

void data_gradient(const ConvDataGradient& call, const Context& context) {
  with_storage(call.dy.dtype(), [&]<class T>(T) {
    launch(data_gradient_kernel<T>, thread_each(call.dx.tensor.size()),
           context.moving(call.dy, call.w, call.dx), call.problem, call.dy.data<T>(), call.w.data(),
           OutputView<T>(call.dx));
  });
}

void weight_gradient(const ConvWeightGradient& call, const Context& context) {
  with_storage(call.x.dtype(), [&]<class T>(T) {
    launch(weight_gradient_kernel<T>, thread_each(call.dw.tensor.size()),
           context.moving(bytes_read(call.problem), call.dy, call.dw), call.problem,
           call.x.data<T>(), call.dy.data<T>(), OutputView<float>(call.dw));
  });
}

template <class Pass>
Variant<Pass> variant(void (*launcher)(const Pass&, const Context&)) {
  return {.name = "naive", .device = kThisDevice, .launch = launcher, .takes_16_bits = true};
}

const Row<ConvForward> forward_row(variant(forward));
const Row<ConvDataGradient> data_gradient_row(variant(data_gradient));
const Row<ConvWeightGradient> weight_gradient_row(variant(weight_gradient));

}  // namespace
}  // namespace fovea::kernels
