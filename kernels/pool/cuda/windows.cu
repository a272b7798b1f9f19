// Pooling with a thread for each kWidth channels written: 1 in the rung `plain`, and 4 in
// `vectors`, which has 16-byte accesses and a quarter of the index arithmetic. Backward, an input
// gathers from the windows that cover it; scattering from the windows would need atomics.
#include "kernels/cuda/pack.cuh"
#include "kernels/pool/pool.h"

namespace fovea::kernels {
namespace {

template <int kWidth>
__global__ void max_forward_kernel(PoolProblem p, const float* x, float* y, int32_t* winners) {
  const int64_t out = thread_item() * kWidth;
  if (out >= p.y().size()) return;
  Pack<kWidth> best{};
  Pack<kWidth, int32_t> winner{};
  bool is_first = true;
  p.for_each_input(p.y().position(out), [&](int64_t in, int32_t tap) {
    const auto values = Pack<kWidth>::load(x + in);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (is_first || values[i] > best[i] || isnan(values[i])) {
        best[i] = values[i];
        winner[i] = tap;
      }
    }
    is_first = false;
  });
  best.store(y + out);
  if (winners != nullptr) winner.store(winners + out);
}

template <int kWidth>
__global__ void avg_forward_kernel(PoolProblem p, const float* x, float* y) {
  const int64_t out = thread_item() * kWidth;
  if (out >= p.y().size()) return;
  Pack<kWidth> sum{};
  p.for_each_input(p.y().position(out),
                   [&](int64_t in, int32_t /*tap*/) { sum += Pack<kWidth>::load(x + in); });
#pragma unroll
  for (int i = 0; i < kWidth; ++i) sum[i] /= static_cast<float>(p.taps());
  sum.store(y + out);
}

/// The windows that cover one input position along an axis.
struct Covering {
  __device__ Covering(const Axis& axis, int64_t in)
      : first(in + axis.padding < axis.taps ? 0
                                            : (in + axis.padding - axis.taps) / axis.stride + 1),
        last(min((in + axis.padding) / axis.stride, axis.output - 1)) {}

  int64_t first;
  int64_t last;
};

/// Max pooling if there are winners, else average pooling.
template <int kWidth>
__global__ void backward_kernel(PoolProblem p, const float* dy, const int32_t* winners,
                                OutputView<float> dx) {
  const int64_t item = thread_item() * kWidth;
  if (item >= p.x().size()) return;
  const Position in = p.x().position(item);
  const Covering rows(p.rows, in.row);
  const Covering columns(p.columns, in.column);
  const float share = 1 / static_cast<float>(p.taps());
  Pack<kWidth> sum{};
  for (int64_t row = rows.first; row <= rows.last; ++row) {
    for (int64_t column = columns.first; column <= columns.last; ++column) {
      const int64_t out = p.y().index(in.image, row, column, in.channel);
      const int64_t tap = (in.row - p.rows.input_at(row, 0)) * p.columns.taps + in.column -
                          p.columns.input_at(column, 0);
      const auto upstream = Pack<kWidth>::load(dy + out);
      const auto winner =
          winners != nullptr ? Pack<kWidth, int32_t>::load(winners + out) : Pack<kWidth, int32_t>{};
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const float if_won = winner[i] == tap ? upstream[i] : 0;
        sum[i] += winners != nullptr ? if_won : upstream[i] * share;
      }
    }
  }
  sum.store(dx, item);
}

template <int kWidth>
class Rows {
 public:
  Rows() {
    add_row<MaxPoolForward>([](const MaxPoolForward& call, const Context& context) {
      launch(max_forward_kernel<kWidth>, covering(call.y), context, call.problem, call.x.data(),
             call.y.data(), call.winners.data<int32_t>());
    });
    add_row<MaxPoolBackward>([](const MaxPoolBackward& call, const Context& context) {
      launch(backward_kernel<kWidth>, covering(call.dx.tensor), context, call.problem,
             call.dy.data(), call.winners.data<int32_t>(), OutputView<float>(call.dx));
    });
    add_row<AvgPoolForward>([](const AvgPoolForward& call, const Context& context) {
      launch(avg_forward_kernel<kWidth>, covering(call.y), context, call.problem, call.x.data(),
             call.y.data());
    });
    add_row<AvgPoolBackward>([](const AvgPoolBackward& call, const Context& context) {
      launch(backward_kernel<kWidth>, covering(call.dx.tensor), context, call.problem,
             call.dy.data(), nullptr, OutputView<float>(call.dx));
    });
  }

 private:
  static Geometry covering(const Tensor& written) { return thread_each(written.size() / kWidth); }

  template <class Op>
  static void add_row(void (*launcher)(const Op&, const Context&)) {
    const auto supports = [](const Op& call) {
      return kWidth == 1 || (call.problem.channels % kWidth == 0 && operands_are_aligned(call));
    };
    table<Op>().push_back(
        {rung_name(kWidth), kThisDevice, rung_number(kWidth), supports, nullptr, launcher});
  }
};

const Rows<1> plain;
const Rows<4> vectors;

}  // namespace
}  // namespace fovea::kernels
