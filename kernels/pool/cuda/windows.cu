// Pooling with a thread for each kWidth channels written: 1 in the rung `plain`, and 16 bytes of
// them in `vectors`, which also shares their index arithmetic. Backward, an input gathers from the
// windows that cover it; scattering from the windows would need atomics.
#include "kernels/cuda/pack.cuh"
#include "kernels/pool/pool.h"

namespace fovea::kernels {
namespace {

template <class T, int kWidth>
__global__ void max_forward_kernel(PoolProblem p, const T* x, T* y, int32_t* winners) {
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

template <class T, int kWidth>
__global__ void avg_forward_kernel(PoolProblem p, const T* x, T* y) {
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
template <class T, int kWidth>
__global__ void backward_kernel(PoolProblem p, const T* dy, const int32_t* winners,
                                OutputView<T> dx) {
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

template <bool kHasVectors>
struct Rows {
  using Rung = PackedRung<kHasVectors>;

  Rows() {
    add_row<MaxPoolForward, &MaxPoolForward::x>(max_forward);
    add_row<AvgPoolForward, &AvgPoolForward::x>(avg_forward);
    add_row<MaxPoolBackward, &MaxPoolBackward::dy>([](const auto& call, const Context& context) {
      backward(call.problem, call.dy, call.winners, call.dx, context);
    });
    add_row<AvgPoolBackward, &AvgPoolBackward::dy>([](const auto& call, const Context& context) {
      backward(call.problem, call.dy, {}, call.dx, context);
    });
  }

  template <class Op, Tensor Op::* kInput>
  static void add_row(void (*launcher)(const Op&, const Context&)) {
    const auto supports = [](const Op& call) { return Rung::suits(call, call.*kInput); };
    Rung::add_row(Variant<Op>{.supports = supports, .launch = launcher});
  }

  static Geometry covering(const Tensor& written) {
    return thread_each(written.size() / Rung::width(written.dtype()));
  }

  static int64_t bytes_under_windows(const PoolProblem& p, const Tensor& x) {
    return p.batch * p.rows.inputs_reached() * p.columns.inputs_reached() * p.channels *
           size_of(x.dtype());
  }

  static void max_forward(const MaxPoolForward& call, const Context& context) {
    with_storage(call.x.dtype(), [&]<class T>(T) {
      launch(max_forward_kernel<T, Rung::template kWidth<T>>, covering(call.y),
             context.moving(bytes_under_windows(call.problem, call.x), call.y, call.winners),
             call.problem, call.x.data<T>(), call.y.data<T>(), call.winners.data<int32_t>());
    });
  }

  static void avg_forward(const AvgPoolForward& call, const Context& context) {
    with_storage(call.x.dtype(), [&]<class T>(T) {
      launch(avg_forward_kernel<T, Rung::template kWidth<T>>, covering(call.y),
             context.moving(bytes_under_windows(call.problem, call.x), call.y), call.problem,
             call.x.data<T>(), call.y.data<T>());
    });
  }

  static void backward(const PoolProblem& p, const Tensor& dy, const Tensor& winners,
                       const Output& dx, const Context& context) {
    with_storage(dy.dtype(), [&]<class T>(T) {
      launch(backward_kernel<T, Rung::template kWidth<T>>, covering(dx.tensor),
             context.moving(dy, winners, dx), p, dy.data<T>(), winners.data<int32_t>(),
             OutputView<T>(dx));
    });
  }
};

const Rows<false> plain;
const Rows<true> vectors;

}  // namespace
}  // namespace fovea::kernels
