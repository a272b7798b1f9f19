// Batchnorm with its residual and activation, both ways. A thread keeps to kWidth channels, whose
// constants stay in its registers, and walks down the rows. It is bound by memory, so the rung
// `vectors` differs from `plain` only in moving four channels with each access.
#include "kernels/batchnorm/cuda/merge_moments.cuh"
#include "kernels/cuda/column_block.cuh"
#include "kernels/cuda/pack.cuh"

namespace fovea::kernels {
namespace {

/// Sums that a thread keeps for each of its channels.
template <int kWidth, int kCount>
struct Sums {
  __device__ Sums& operator+=(const Sums& other) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) of[i] += other.of[i];
    return *this;
  }

  Pack<kWidth> of[kCount];
};

template <int kWidth>
__global__ void sum_moments_kernel(ColumnPlan plan, const float* x, SliceMoments* moments) {
  using Values = Pack<kWidth>;
  const auto at = [&](int64_t row) {
    return Values::load(x + (row * plan.columns + plan.column()) * kWidth);
  };
  const Values pivot = plan.column() < plan.columns ? at(plan.slice_begin()) : Values{};
  Sums<kWidth, 2> sums{};
  plan.for_my_rows([&](int64_t row) {
    const Values values = at(row);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      sums.of[0][i] += values[i] - pivot[i];
      sums.of[1][i] += (values[i] - pivot[i]) * (values[i] - pivot[i]);
    }
  });
  sums = combine_column(sums);
  if (!plan.holds_result()) return;
  const auto rows = static_cast<float>(plan.slice_end() - plan.slice_begin());
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    moments[(blockIdx.y * plan.columns + plan.column()) * kWidth + i] = {
        rows, pivot[i], sums.of[0][i], sums.of[1][i]};
  }
}

struct Inputs {
  explicit Inputs(const BatchNormInputs& in)
      : epsilon(in.epsilon),
        activation(in.activation),
        x(in.x.data()),
        residual(in.residual.data()),
        mean(in.mean.data()),
        variance(in.variance.data()),
        weight(in.weight.data()),
        bias(in.bias.data()),
        slope(in.slope.data()) {}

  float epsilon;
  Activation activation;
  const float* x;
  const float* residual;
  const float* mean;
  const float* variance;
  const float* weight;
  const float* bias;
  const float* slope;
  const float* y = nullptr;  ///< Backward, it may stand in for z.
};

/// The forward formula for one thread's channels. Both passes use it, so they agree on z's sign.
template <int kWidth>
struct Formula {
  using Values = Pack<kWidth>;

  struct Point {
    Values normalised;
    Values z;
  };

  __device__ Formula(const Inputs& in, const ColumnPlan& plan)
      : x(in.x),
        residual(in.residual),
        y(in.y),
        channels(plan.columns * kWidth),
        first(min(plan.column(), plan.columns - 1) * kWidth),
        activation{in.slope != nullptr ? *in.slope : in.activation.slope},
        mean(Values::load(in.mean + first)),
        inverse_deviation(Values::load(in.variance + first)),
        weight(Values::load(in.weight + first)),
        bias(Values::load(in.bias + first)) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i)
      inverse_deviation[i] = 1 / sqrtf(inverse_deviation[i] + in.epsilon);
  }

  __device__ int64_t index(int64_t row) const { return row * channels + first; }

  __device__ Point at(int64_t row) const {
    Point point{Values::load(x + index(row)),
                residual != nullptr ? Values::load(residual + index(row)) : Values{}};
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      point.normalised[i] = (point.normalised[i] - mean[i]) * inverse_deviation[i];
      point.z[i] += fmaf(point.normalised[i], weight[i], bias[i]);
    }
    if (y != nullptr) point.z = Values::load(y + index(row));
    return point;
  }

  const float* x;
  const float* residual;
  const float* y;
  int64_t channels;
  int64_t first;
  Activation activation;
  Values mean;
  Values inverse_deviation;
  Values weight;
  Values bias;
};

template <int kWidth>
__global__ void forward_kernel(ColumnPlan plan, Inputs in, float* y) {
  const Formula<kWidth> formula(in, plan);
  plan.for_my_rows([&](int64_t row) {
    Pack<kWidth> values = formula.at(row).z;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] = formula.activation.apply(values[i]);
    values.store(y + formula.index(row));
  });
}

/// The gradients of one channel's bias, weight and slope, and a float that rounds it to 16 bytes.
using Gradients = Pack<4>;

template <int kWidth>
__global__ void sum_gradients_kernel(ColumnPlan plan, Inputs in, const float* dy,
                                     Gradients* slices) {
  const Formula<kWidth> formula(in, plan);
  Sums<kWidth, 3> sums{};
  plan.for_my_rows([&](int64_t row) {
    const auto point = formula.at(row);
    const auto upstream = Pack<kWidth>::load(dy + formula.index(row));
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const float dz = upstream[i] * formula.activation.derivative(point.z[i]);
      sums.of[0][i] += dz;
      sums.of[1][i] += dz * point.normalised[i];
      sums.of[2][i] += upstream[i] * fminf(point.z[i], 0);
    }
  });
  sums = combine_column(sums);
  if (!plan.holds_result()) return;
#pragma unroll
  for (int i = 0; i < kWidth; ++i)
    slices[formula.index(blockIdx.y) + i] = {{sums.of[0][i], sums.of[1][i], sums.of[2][i]}};
}

__global__ void merge_gradients_kernel(ColumnPlan plan, const Gradients* slices, Gradients* totals,
                                       OutputView<float> dbias, OutputView<float> dweight) {
  const int64_t channel = plan.column();
  Gradients total{};
  plan.for_my_rows(
      [&](int64_t slice) { total += Gradients(slices[slice * plan.columns + channel]); });
  total = combine_column(total);
  if (!plan.holds_result()) return;
  totals[channel] = total;
  if (dbias.data != nullptr) dbias.store(channel, total[0]);
  if (dweight.data != nullptr) dweight.store(channel, total[1]);
}

template <int kWidth>
__global__ void input_gradients_kernel(ColumnPlan plan, Inputs in, const float* dy,
                                       const Gradients* totals, float share, OutputView<float> dx,
                                       OutputView<float> dresidual) {
  const Formula<kWidth> formula(in, plan);
  Gradients total[kWidth];
#pragma unroll
  for (int i = 0; i < kWidth; ++i) total[i] = totals[formula.first + i];
  plan.for_my_rows([&](int64_t row) {
    const auto point = formula.at(row);
    auto dz = Pack<kWidth>::load(dy + formula.index(row));
    Pack<kWidth> gradient;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      dz[i] *= formula.activation.derivative(point.z[i]);
      const float through_statistics = share * (total[i][0] + point.normalised[i] * total[i][1]);
      gradient[i] = (dz[i] - through_statistics) * formula.weight[i] * formula.inverse_deviation[i];
    }
    if (dx.data != nullptr) gradient.store(dx, formula.index(row));
    if (dresidual.data != nullptr) dz.store(dresidual, formula.index(row));
  });
}

template <int kWidth>
class Rows {
 public:
  Rows() {
    add_row<BatchNormStatistics>(statistics, slice_floats);
    add_row<BatchNormForward>(forward, nullptr);
    add_row<BatchNormBackward>(backward, slice_floats);
  }

 private:
  template <class Op>
  static void add_row(void (*launcher)(const Op&, const Context&),
                      int64_t (*workspace)(const Op&)) {
    const auto supports = [](const Op& call) {
      return kWidth == 1 || (input_of(call).dim(-1) % kWidth == 0 && operands_are_aligned(call));
    };
    table<Op>().push_back(
        {rung_name(kWidth), kThisDevice, rung_number(kWidth), supports, workspace, launcher});
  }

  static const Tensor& input_of(const BatchNormStatistics& call) { return call.x; }
  template <class Op>
  static const Tensor& input_of(const Op& call) {
    return call.in.x;
  }

  static ColumnPlan for_sums(const Tensor& x) {
    return {x.size() / x.dim(-1), x.dim(-1) / kWidth, {.slices = 1024, .rows_per_thread = 8}};
  }
  static ColumnPlan for_elements(const Tensor& x) {
    return {x.size() / x.dim(-1), x.dim(-1) / kWidth, {.slices = 8192, .rows_per_thread = 4}};
  }

  /// Four floats for each channel: in each slice, and in total.
  template <class Op>
  static int64_t slice_floats(const Op& call) {
    return 4 * (for_sums(input_of(call)).slices + 1) * input_of(call).dim(-1);
  }

  static void statistics(const BatchNormStatistics& call, const Context& context) {
    const ColumnPlan plan = for_sums(call.x);
    auto* moments = reinterpret_cast<SliceMoments*>(context.workspace);
    launch(sum_moments_kernel<kWidth>, plan.geometry<Sums<kWidth, 2>>(), context, plan,
           call.x.data(), moments);
    merge_moments(moments, plan.slices, call, context);
  }

  static void forward(const BatchNormForward& call, const Context& context) {
    const ColumnPlan plan = for_elements(call.y);
    launch(forward_kernel<kWidth>, plan.geometry(), context, plan, Inputs(call.in), call.y.data());
  }

  static void backward(const BatchNormBackward& call, const Context& context) {
    Inputs in(call.in);
    in.y = call.y.data();
    const int64_t channels = call.in.channels();
    auto* totals = reinterpret_cast<Gradients*>(context.workspace);
    const ColumnPlan sums = for_sums(call.dy);
    launch(sum_gradients_kernel<kWidth>, sums.geometry<Sums<kWidth, 3>>(), context, sums, in,
           call.dy.data(), totals + channels);
    const ColumnPlan merge = ColumnPlan::for_merging(sums.slices, channels);
    launch(merge_gradients_kernel, merge.geometry<Gradients>(), context, merge, totals + channels,
           totals, OutputView<float>(call.dbias), OutputView<float>(call.dweight));
    if (call.dslope.tensor)
      add_up(context.workspace + 2, channels, 4, OutputView<float>(call.dslope), context);
    if (!call.dx.tensor && !call.dresidual.tensor) return;

    const ColumnPlan plan = for_elements(call.dy);
    const float share = call.statistics_depend_on_x ? 1 / static_cast<float>(plan.rows) : 0;
    launch(input_gradients_kernel<kWidth>, plan.geometry(), context, plan, in, call.dy.data(),
           totals, share, OutputView<float>(call.dx), OutputView<float>(call.dresidual));
  }
};

const Rows<1> plain;
const Rows<4> vectors;

}  // namespace
}  // namespace fovea::kernels
