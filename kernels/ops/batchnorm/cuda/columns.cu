// Batchnorm with its residual and activation, both ways. A thread keeps to kWidth channels and
// walks down the rows. It is bound by memory, so the rung `vectors` differs from `plain` only in
// moving 16 bytes with each access.
#include "kernels/cuda/column_block.cuh"
#include "kernels/ops/batchnorm/cuda/merge.cuh"

namespace fovea::kernels::batchnorm_columns {
namespace {

/// Where a thread's channels lie in the rows. One past the last column takes the last one's.
template <int kWidth>
struct Channels {
  __device__ explicit Channels(const ColumnPlan& plan)
      : count(plan.columns * kWidth), first(min(plan.column(), plan.columns - 1) * kWidth) {}

  __device__ int64_t index(int64_t row) const { return row * count + first; }

  int64_t count;
  int64_t first;
};

template <class T, int kWidth>
__global__ void sum_moments_kernel(ColumnPlan plan, const T* x, SliceMoments* moments) {
  wait_for_earlier_kernels();
  const Channels<kWidth> mine(plan);
  const Pack<kWidth> pivot = Pack<kWidth>::load(x + mine.index(plan.slice_begin()));
  Sums<kWidth, 2> sums{};
  plan.for_my_rows<2>(
      [&](int64_t row) { add_moments(sums, Pack<kWidth>::load(x + mine.index(row)), pivot); });
  sums = combine_column(sums);
  if (!plan.holds_result()) return;
  const auto rows = static_cast<float>(plan.slice_end() - plan.slice_begin());
#pragma unroll
  for (int i = 0; i < kWidth; ++i)
    moments[mine.index(blockIdx.y) + i] = {rows, pivot[i], sums.of[0][i], sums.of[1][i]};
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads, kSweepingBlocks)
    forward_kernel(ColumnPlan plan, NormView norm, const T* x, const T* residual, T* y) {
  wait_for_earlier_kernels();
  const Channels<kWidth> mine(plan);
  const Normaliser<kWidth> normaliser(norm, mine.first);
  const auto load = [&](int64_t row) {
    return Loaded<T, kWidth, 2>({x, residual}, mine.index(row));
  };
  plan.sweep_rows<4>(load, [&](int64_t row, const Loaded<T, kWidth, 2>& loaded) {
    Pack<kWidth> values = normaliser.z(loaded[0]);
    values += loaded[1];
    activated(values, normaliser.activation).store(y + mine.index(row));
  });
}

template <class T>
struct Upstream {
  explicit Upstream(const BatchNormBackward& call)
      : norm(call.in), x(call.in.x.data<T>()), y(call.y.data<T>()), dy(call.dy.data<T>()) {}

  template <int kWidth>
  __device__ auto loader(const Channels<kWidth>& mine) const {
    return [&](int64_t row) { return Loaded<T, kWidth, 3>({dy, x, y}, mine.index(row)); };
  }

  template <int kWidth>
  __device__ Pack<kWidth> z(const Normaliser<kWidth>& normaliser,
                            const Loaded<T, kWidth, 3>& loaded) const {
    return y != nullptr ? loaded[2] : normaliser.z(loaded[1]);
  }

  NormView norm;
  const T* x;
  const T* y;  ///< If it is there, it stands in for z.
  const T* dy;
};

template <class T, int kWidth>
__global__ void sum_gradients_kernel(ColumnPlan plan, Upstream<T> in, GradientSums* slices) {
  wait_for_earlier_kernels();
  const Channels<kWidth> mine(plan);
  const Normaliser<kWidth> normaliser(in.norm, mine.first);
  Sums<kWidth, 3> sums{};
  plan.for_my_rows_in_batches<2>(in.loader(mine), [&](int64_t /*row*/, const auto& loaded) {
    const Pack<kWidth> z = in.z(normaliser, loaded);
    normaliser.add_gradients(sums, normaliser.through_curve(loaded[0], z), loaded[1], z);
  });
  sums = combine_column(sums);
  if (!plan.holds_result()) return;
#pragma unroll
  for (int i = 0; i < kWidth; ++i)
    slices[mine.index(blockIdx.y) + i] = {{sums.of[0][i], sums.of[1][i], sums.of[2][i]}};
}

/// Too little work for a launch, so the next kernel does it.
struct ParameterGradients {
  explicit ParameterGradients(const BatchNormBackward& call)
      : dbias(call.dbias), dweight(call.dweight), dslope(call.dslope) {}

  /// A thread for each channel, and one warp for the slope.
  __device__ void store(const GradientSums* totals, int64_t channels) const {
    const int64_t block = int64_t{blockIdx.y} * gridDim.x + blockIdx.x;
    const int64_t thread = (block * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    if (thread < channels) {
      const GradientSums total = totals[thread];
      if (dbias.data != nullptr) dbias.store(thread, total[0]);
      if (dweight.data != nullptr) dweight.store(thread, total[1]);
    }
    if (dslope.data == nullptr || thread >= kWarpThreads) return;
    float slope_sum = 0;
    for (int64_t channel = thread; channel < channels; channel += kWarpThreads)
      slope_sum += totals[channel][2];
    slope_sum = warp_sum(slope_sum);
    if (thread == 0) dslope.store(0, slope_sum);
  }

  OutputView<float> dbias;
  OutputView<float> dweight;
  OutputView<float> dslope;
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads, kSweepingBlocks)
    gradients_kernel(ColumnPlan plan, Upstream<T> in, const GradientSums* totals, float share,
                     OutputView<T> dx, OutputView<T> dresidual, ParameterGradients parameters) {
  wait_for_earlier_kernels();
  const Channels<kWidth> mine(plan);
  parameters.store(totals, mine.count);
  if (dx.data == nullptr && dresidual.data == nullptr) return;
  const Normaliser<kWidth> normaliser(in.norm, mine.first);
  GradientSums total[kWidth];
#pragma unroll
  for (int i = 0; i < kWidth; ++i) total[i] = totals[mine.first + i];
  plan.sweep_rows<2>(in.loader(mine), [&](int64_t row, const auto& loaded) {
    const Pack<kWidth> x = loaded[1];
    const Pack<kWidth> z = in.z(normaliser, loaded);
    const Pack<kWidth> dz = normaliser.dz(normaliser.through_curve(loaded[0], z), z);
    Pack<kWidth> gradient;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const float through_statistics =
          share * (total[i][0] + normaliser.normalised(x[i], i) * total[i][1]);
      gradient[i] =
          (dz[i] - through_statistics) * normaliser.weight[i] * normaliser.inverse_deviation[i];
    }
    if (dx.data != nullptr) gradient.store(dx, mine.index(row));
    if (dresidual.data != nullptr) dz.store(dresidual, mine.index(row));
  });
}

template <bool kHasVectors>
struct Rows {
  using Rung = PackedRung<kHasVectors>;

  Rows() {
    add_row<BatchNormStatistics>(statistics, slice_floats);
    add_row<BatchNormForward>(forward, nullptr);
    add_row<BatchNormBackward>(backward, slice_floats);
  }

  template <class Op>
  static void add_row(void (*launcher)(const Op&, const Context&),
                      int64_t (*workspace)(const Op&)) {
    const auto supports = [](const Op& call) { return Rung::suits(call, input_of(call)); };
    Rung::add_row(Variant<Op>{.supports = supports,
                              .workspace = workspace,
                              .launch = launcher,
                              .fuses_on_request = FusesSums});
  }

  static const Tensor& input_of(const BatchNormStatistics& call) { return call.x; }
  template <class Op>
  static const Tensor& input_of(const Op& call) {
    return call.in.x;
  }

  static int64_t packs_of(const Tensor& x) { return x.dim(-1) / Rung::width(x.dtype()); }
  static ColumnPlan for_sums(const Tensor& x) {
    return {x.size() / x.dim(-1), packs_of(x), {.slices = 1024, .rows_per_thread = 8}};
  }
  static ColumnPlan for_elements(const Tensor& x) {
    return ColumnPlan::for_sweeping(x.size() / x.dim(-1), packs_of(x));
  }

  /// Four floats for each channel: in each slice, and in total.
  template <class Op>
  static int64_t slice_floats(const Op& call) {
    return 4 * (for_sums(input_of(call)).slices + 1) * input_of(call).dim(-1);
  }

  static void statistics(const BatchNormStatistics& call, const Context& context) {
    const ColumnPlan plan = for_sums(call.x);
    auto* moments = reinterpret_cast<SliceMoments*>(context.workspace);
    with_storage(call.x.dtype(), [&]<class T>(T) {
      constexpr int kWidth = Rung::template kWidth<T>;
      launch(sum_moments_kernel<T, kWidth>, plan.geometry<Sums<kWidth, 2>>().early(),
             context.moving(call.x, 16 * plan.slices * call.mean.size()), plan, call.x.data<T>(),
             moments);
    });
    merge_moments(moments, plan.slices, call, context);
  }

  static void forward(const BatchNormForward& call, const Context& context) {
    const ColumnPlan plan = for_elements(call.y);
    with_storage(call.y.dtype(), [&]<class T>(T) {
      launch(forward_kernel<T, Rung::template kWidth<T>>, plan.geometry().early(), context, plan,
             NormView(call.in), call.in.x.data<T>(), call.in.residual.data<T>(), call.y.data<T>());
    });
  }

  template <class T>
  static const GradientSums* sum_gradients(const BatchNormBackward& call, const Context& context) {
    constexpr int kWidth = Rung::template kWidth<T>;
    const int64_t channels = call.in.channels();
    const ColumnPlan plan = for_sums(call.dy);
    auto* totals = reinterpret_cast<GradientSums*>(context.workspace);
    GradientSums* slices = plan.slices > 1 ? totals + channels : totals;
    launch(sum_gradients_kernel<T, kWidth>, plan.geometry<Sums<kWidth, 3>>().early(),
           context.moving(call.in.x, call.y, call.dy, NormView::bytes(call.in),
                          16 * plan.slices * channels),
           plan, Upstream<T>(call), slices);
    if (plan.slices > 1) merge_gradients(slices, plan.slices, channels, totals, context);
    return totals;
  }

  template <class T>
  static void finish_backward(const BatchNormBackward& call, const GradientSums* totals,
                              const Context& context) {
    const bool has_rows = call.dx.tensor || call.dresidual.tensor;
    const int64_t read = bytes_moved(call.in.x) + bytes_moved(call.y) + bytes_moved(call.dy) +
                         NormView::bytes(call.in);
    const ColumnPlan plan = for_elements(call.dy);
    const float share = call.statistics_depend_on_x ? 1 / static_cast<float>(plan.rows) : 0;
    launch(gradients_kernel<T, Rung::template kWidth<T>>, plan.geometry().early(),
           context.moving(has_rows ? read : 0, 16 * call.in.channels(), call.dx, call.dresidual,
                          call.dweight, call.dbias, call.dslope),
           plan, Upstream<T>(call), totals, share, OutputView<T>(call.dx),
           OutputView<T>(call.dresidual), ParameterGradients(call));
  }

  static void backward(const BatchNormBackward& call, const Context& context) {
    with_storage(call.dy.dtype(), [&]<class T>(T) {
      if (!call.sums) return finish_backward<T>(call, sum_gradients<T>(call, context), context);
      BatchNormBackward from_dz = call;
      from_dz.in.activation = {};
      from_dz.in.slope = from_dz.y = {};
      finish_backward<T>(from_dz, reinterpret_cast<GradientSums*>(call.sums.data()), context);
    });
  }
};

const Rows<false> plain;
const Rows<true> vectors;

}  // namespace
}  // namespace fovea::kernels::batchnorm_columns
