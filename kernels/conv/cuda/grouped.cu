// Depthwise and grouped convolution, in all three passes.
//
// A group is too narrow for a tensor core's tile, and has so little arithmetic that memory is the
// limit. So a thread keeps to four neighbouring channels, which a warp reads in whole sectors, and
// loads each weight once for a strip of pixels. The first cache catches the windows' overlap.
#include "kernels/conv/cuda/implicit_gemm.cuh"
#include "kernels/cuda/column_block.cuh"
#include "kernels/ops/batchnorm/cuda/merge.cuh"

namespace fovea::kernels::conv_grouped {
namespace {

constexpr int kWidth = 4;
constexpr int kStrip = 4;
using Values = Pack<kWidth>;

/// One correlation for all the groups at once. `first` is that of the first group.
struct Layer {
  Layer(const ConvProblem& problem, const Correlation& first)
      : rows(first.rows),
        columns(first.columns),
        in(first.in),
        weight(first.weight),
        out(first.out),
        height(static_cast<int>(first.rows.output)),
        width(static_cast<int>(first.columns.output)),
        group_inputs(static_cast<int>(first.in_channels)),
        group_outputs(static_cast<int>(first.out_channels)),
        group_weights(static_cast<int>(problem.w().size() / problem.groups)),
        channels(static_cast<int>(problem.groups) * group_outputs),
        weights(static_cast<int>(first.patch_size()) * channels),
        strips(height, ceil_div(width, kStrip)) {}

  __device__ bool is_depthwise() const { return group_outputs == 1; }
  __device__ int first_input(int channel) const { return channel / group_outputs * group_inputs; }

  SmallAxis rows;
  SmallAxis columns;
  SmallView in;
  SmallView weight;
  SmallView out;
  int height;
  int width;
  int group_inputs;
  int group_outputs;
  int group_weights;
  int channels;
  int weights;
  Extents3 strips;  ///< They give a strip's image, its row and its place in that.
};

/// To [tap][input of the group][channel], so that neighbouring threads read neighbouring weights.
__global__ void pack_kernel(Layer p, const float* w, float* packed) {
  wait_for_earlier_kernels();
  if (thread_item() >= p.weights) return;
  const auto item = static_cast<int>(thread_item());
  const int channel = item % p.channels;
  const int tap = item / p.channels / p.group_inputs;
  packed[item] = w[channel / p.group_outputs * p.group_weights +
                   p.weight.index(channel % p.group_outputs, tap / p.columns.taps,
                                  tap % p.columns.taps, item / p.channels % p.group_inputs)];
}

__device__ void add_products(Values& sums, const Values& a, const Values& b) {
#pragma unroll
  for (int i = 0; i < kWidth; ++i) sums[i] += a[i] * b[i];
}

__device__ Values copies_of(float value) { return {{value, value, value, value}}; }

/// `line` is a row of the input, from this thread's first channel on.
template <class T>
__device__ void add_tap(const Layer& p, const T* line, int first_column, const float* weights,
                        Values (&sums)[kStrip]) {
  const auto input = [&](int pixel, int channel) {
    const int column = first_column + pixel * p.columns.stride;
    return p.columns.inside(column) ? Values::load(line + column * p.in.strides[2] + channel)
                                    : Values{};
  };
  if (p.is_depthwise()) {
    const Values weight = Values::load(weights);
#pragma unroll
    for (int pixel = 0; pixel < kStrip; ++pixel) add_products(sums[pixel], input(pixel, 0), weight);
    return;
  }
  for (int first = 0; first < p.group_inputs; first += kWidth) {
    Values inputs[kStrip];
#pragma unroll
    for (int pixel = 0; pixel < kStrip; ++pixel) inputs[pixel] = input(pixel, first);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const Values weight = Values::load(weights + int64_t{first + i} * p.channels);
#pragma unroll
      for (int pixel = 0; pixel < kStrip; ++pixel)
        add_products(sums[pixel], copies_of(inputs[pixel][i]), weight);
    }
  }
}

/// Batchnorm's sums for one thread's results, around the first of them; see moments.h.
struct ThreadMoments {
  __device__ void add(const Values& values) {
    if (rows++ == 0) pivot = values;
    add_moments(sums, values, pivot);
  }

  /// Moves the other's sums to this pivot.
  __device__ ThreadMoments& operator+=(const ThreadMoments& other) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const float shift = other.pivot[i] - pivot[i];
      sums.of[0][i] += other.sums.of[0][i] + other.rows * shift;
      sums.of[1][i] += other.sums.of[1][i] + shift * (2 * other.sums.of[0][i] + other.rows * shift);
    }
    rows += other.rows;
    return *this;
  }

  Values pivot;
  Sums<kWidth, 2> sums;
  float rows;
};

template <class T>
struct Results {
  OutputView<T> out;
  const float* bias = nullptr;
  const T* residual = nullptr;
  Activation activation = {};
  SliceMoments* moments = nullptr;
};

template <class T>
__device__ void finish_strip(const Layer& p, const Results<T>& to, Index3 strip, int channel,
                             Values (&sums)[kStrip], ThreadMoments& moments) {
#pragma unroll
  for (int pixel = 0; pixel < kStrip; ++pixel) {
    const int column = strip.inner * kStrip + pixel;
    if (column >= p.width) continue;
    const int at = p.out.index(strip.outer, strip.middle, column, channel);
    if (to.out.accumulate) sums[pixel] += Values::load(to.out.data + at);
    if (to.bias != nullptr) sums[pixel] += Values::load(to.bias + channel);
    if (to.residual != nullptr) sums[pixel] += Values::load(to.residual + at);
    const Values stored = activated(sums[pixel], to.activation).store(to.out.data + at);
    if (to.moments != nullptr) moments.add(stored);
  }
}

/// The plan's rows are strips, and its columns are packs of channels.
template <class T>
__global__ void correlate_kernel(ColumnPlan plan, Layer p, const T* in, const float* packed,
                                 Results<T> to) {
  wait_for_earlier_kernels();
  const int channel = static_cast<int>(plan.column()) * kWidth;
  const int first_input = p.first_input(channel);
  ThreadMoments moments{};
  plan.for_my_rows([&](int64_t index) {
    const Index3 strip = p.strips.unravel(static_cast<int>(index));
    Values sums[kStrip] = {};
    for (int r = 0; r < p.rows.taps; ++r) {
      const int row = p.rows.input_at(strip.middle, r);
      if (!p.rows.inside(row)) continue;
      for (int s = 0; s < p.columns.taps; ++s) {
        add_tap(p, in + p.in.index(strip.outer, row, 0, first_input),
                p.columns.input_at(strip.inner * kStrip, s),
                packed + ((r * p.columns.taps + s) * p.group_inputs * p.channels + channel), sums);
      }
    }
    finish_strip(p, to, strip, channel, sums, moments);
  });
  if (to.moments == nullptr) return;
  moments = combine_column(moments);
  if (!plan.holds_result()) return;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    to.moments[blockIdx.y * p.channels + channel + i] = {
        moments.rows, moments.pivot[i], moments.sums.of[0][i], moments.sums.of[1][i]};
  }
}

/// A block takes as many packs as divide the channels evenly, so that few of its threads idle.
ColumnPlan plan_for(const ConvProblem& problem, const Correlation& first) {
  const int64_t packs = problem.groups * first.out_channels / kWidth;
  return {first.batch * first.rows.output * ceil_div(first.columns.output, kStrip),
          packs,
          {.slices = 1024,
           .rows_per_thread = 1,
           .block_columns = std::clamp<uint64_t>(packs & -packs, 8, kWarpThreads)}};
}

/// The workspace begins with the packed weights. It reads `bytes` besides them.
template <class T>
void correlate(const ConvProblem& problem, const Correlation& first, const T* in, const Tensor& w,
               const Results<T>& results, int64_t bytes, const Context& context) {
  const Layer layer(problem, first);
  const ColumnPlan plan = plan_for(problem, first);
  if (layer.weights > 0) {
    launch(pack_kernel, thread_each(layer.weights).early(),
           context.moving(int64_t{8} * layer.weights), layer, w.data(), context.workspace);
  }
  launch(correlate_kernel<T>, plan.geometry<ThreadMoments>().early(),
         context.moving(bytes, int64_t{4} * layer.weights), plan, layer, in, context.workspace,
         results);
}

int64_t moment_floats(const ConvForward& call) {
  const ConvProblem& p = call.problem;
  return call.statistics.mean ? 4 * plan_for(p, correlation_of_group(p, 0)).slices * p.out_channels
                              : 0;
}

void forward(const ConvForward& call, const Context& context) {
  const Correlation first = correlation_of_group(call.problem, 0);
  auto* moments = reinterpret_cast<SliceMoments*>(context.workspace + call.w.size());
  with_storage(call.x.dtype(), [&]<class T>(T) {
    const int64_t bytes = first.inputs_read() * call.problem.groups * int64_t{sizeof(T)} +
                          bytes_moved(call.y) + bytes_moved(call.bias) +
                          bytes_moved(call.residual) + 4 * moment_floats(call);
    correlate<T>(call.problem, first, call.x.data<T>(), call.w,
                 {OutputView(call.y.data<T>()), call.bias.data(), call.residual.data<T>(),
                  call.activation, call.statistics.mean ? moments : nullptr},
                 bytes, context);
  });
  if (call.statistics.mean)
    merge_moments(moments, plan_for(call.problem, first).slices, call.statistics, context);
}

void data_gradient(const ConvDataGradient& call, const Context& context) {
  for (const Correlation& one : data_gradient_classes(correlation_of_group(call.problem, 0))) {
    with_storage(call.dy.dtype(), [&]<class T>(T) {
      const int64_t written = one.pixels() * one.out_channels * (call.dx.accumulate ? 2 : 1);
      correlate<T>(call.problem, one, call.dy.data<T>(), call.w, {OutputView<T>(call.dx)},
                   (one.inputs_read() + written) * call.problem.groups * int64_t{sizeof(T)},
                   context);
    });
  }
}

/// The weight gradient has a thread for each pack of channels, each tap with up to four of a
/// group's inputs, and each slice of the rows. A block holds a few packs and many taps, so that
/// those share their loads through the cache, and no sums need combining within it.
struct SumPlan {
  static constexpr int kBlockPacks = 8;
  static constexpr int64_t kWantedThreads = int64_t{1} << 18;

  explicit SumPlan(const ConvProblem& p)
      : input_packs(static_cast<int>(ceil_div(p.group_inputs(), kWidth))),
        extents(p.rows.taps * p.columns.taps * input_packs, kBlockPacks),
        threads(round_up(p.out_channels / kWidth, kBlockPacks) * extents.middle),
        rows(p.batch * p.rows.output),
        slices(std::min({rows, ceil_div(kWantedThreads, threads), int64_t{1024}})) {}

  int input_packs;
  Extents3 extents;
  int64_t threads;
  int64_t rows;
  int64_t slices;
};

template <class T>
__device__ void add_row(const Layer& p, const T* x, const T* dy, int s, Values (&sums)[kWidth]) {
#pragma unroll 4
  for (int q = 0; q < p.width; ++q) {
    const int column = p.columns.input_at(q, s);
    if (!p.columns.inside(column)) continue;
    const Values inputs = Values::load(x + column * p.in.strides[2]);
    const Values gradients = Values::load(dy + q * p.channels);
    if (p.is_depthwise()) {
      add_products(sums[0], inputs, gradients);
    } else {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) add_products(sums[i], copies_of(inputs[i]), gradients);
    }
  }
}

/// Writes a copy of dw for each slice.
template <class T>
__global__ void sum_slices_kernel(SumPlan plan, Layer p, const T* x, const T* dy, float* slices) {
  wait_for_earlier_kernels();
  const Index3 mine = plan.extents.unravel(static_cast<int>(thread_item()));
  const int channel = (mine.outer * SumPlan::kBlockPacks + mine.inner) * kWidth;
  if (channel >= p.channels) return;
  const int tap = mine.middle / plan.input_packs;
  const int input = mine.middle % plan.input_packs * kWidth;
  const auto end = static_cast<int>(plan.rows * (blockIdx.y + 1) / plan.slices);
  Values sums[kWidth] = {};
  for (auto line = static_cast<int>(plan.rows * blockIdx.y / plan.slices); line < end; ++line) {
    const int row = p.rows.input_at(line % p.height, tap / p.columns.taps);
    if (!p.rows.inside(row)) continue;
    add_row(p, x + p.in.index(line / p.height, row, 0, p.first_input(channel) + input),
            dy + p.out.index(0, line, 0, channel), tap % p.columns.taps, sums);
  }
  float* dw = slices + int64_t{blockIdx.y} * p.weights + (tap * p.group_inputs + input);
#pragma unroll
  for (int i = 0; i < kWidth * kWidth; ++i) {
    if (i < kWidth || !p.is_depthwise())
      dw[(channel + i % kWidth) * p.weight.strides[0] + i / kWidth] = sums[i / kWidth][i % kWidth];
  }
}

__global__ void add_slices_kernel(ColumnPlan plan, const float* slices, OutputView<float> dw) {
  wait_for_earlier_kernels();
  float sum = 0;
  plan.for_my_rows<4>([&](int64_t slice) { sum += slices[slice * plan.columns + plan.column()]; });
  sum = combine_column(sum);
  if (plan.holds_result()) dw.store(plan.column(), sum);
}

int64_t slice_floats(const ConvWeightGradient& call) {
  return SumPlan(call.problem).slices * call.problem.w().size();
}

void weight_gradient(const ConvWeightGradient& call, const Context& context) {
  const Correlation first = correlation_of_group(call.problem, 0);
  const SumPlan plan(call.problem);
  const Geometry geometry{dim3(blocks_for(plan.threads, kBlockThreads), blocks_for(plan.slices, 1)),
                          kBlockThreads};
  with_storage(call.x.dtype(), [&]<class T>(T) {
    launch(sum_slices_kernel<T>, geometry.early(),
           context.moving(first.inputs_read() * call.problem.groups * int64_t{sizeof(T)}, call.dy,
                          4 * slice_floats(call)),
           plan, Layer(call.problem, first), call.x.data<T>(), call.dy.data<T>(),
           context.workspace);
  });
  const ColumnPlan merge = ColumnPlan::for_merging(plan.slices, call.dw.tensor.size());
  launch(add_slices_kernel, merge.geometry().early(),
         context.moving(4 * slice_floats(call), call.dw), merge, context.workspace,
         OutputView<float>(call.dw));
}

template <class Pass>
bool supports(const Pass& call) {
  const ConvProblem& p = call.problem;
  const bool is_depthwise = p.in_channels == p.groups && p.out_channels == p.groups;
  const bool has_whole_packs =
      is_depthwise ? p.groups % kWidth == 0
                   : p.group_inputs() % kWidth == 0 && p.group_outputs() % kWidth == 0;
  return p.groups > 1 && has_whole_packs && operands_are_aligned(call) &&
         std::max({p.x().size(), p.y().size(), p.w().size()}) < INT32_MAX / 2;
}

template <class Pass>
Variant<Pass> variant(void (*launcher)(const Pass&, const Context&),
                      int64_t (*workspace)(const Pass&)) {
  return {.name = "grouped",
          .device = kThisDevice,
          .rung = 2,
          .supports = supports<Pass>,
          .workspace = workspace,
          .launch = launcher,
          .fuses_everything = true,
          .example = grouped_example<Pass>,
          .takes_16_bits = true};
}

const Row<ConvForward> forward_row(variant<ConvForward>(forward, [](const ConvForward& call) {
  return call.w.size() + moment_floats(call);
}));
const Row<ConvDataGradient> data_gradient_row(variant<ConvDataGradient>(
    data_gradient, [](const ConvDataGradient& call) { return call.w.size(); }));
const Row<ConvWeightGradient> weight_gradient_row(variant(weight_gradient, slice_floats));

}  // namespace
}  // namespace fovea::kernels::conv_grouped
