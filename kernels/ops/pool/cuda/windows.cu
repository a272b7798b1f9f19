// Pooling with a thread for each kWidth channels written: 1 in the rung `plain`, and 16 bytes of
// them in `vectors`, which also shares their index arithmetic. Backward, an input gathers from the
// windows that cover it; scattering from the windows would need atomics.
#include "kernels/cuda/indices.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/ops/pool/pool.h"

namespace fovea::kernels::pool_windows {
namespace {

/// A thread's place in the tensor that it writes.
struct Place {
  int64_t image;
  int row;
  int column;
  int channel;
};

/// A PoolProblem whose indices within one image are 32-bit. A block keeps to one image.
struct Windows {
  Windows(const PoolProblem& p, const Nhwc& written, int64_t width)
      : problem(p),
        rows(p.rows),
        columns(p.columns),
        x(p.x()),
        y(p.y()),
        image_blocks(static_cast<int>(
            ceil_div(written.height * written.width * written.channels / width, kBlockThreads))),
        by_image_blocks(image_blocks),
        pack_extents(written.width, written.channels / width),
        by_row_stride(rows.stride),
        by_column_stride(columns.stride) {}

  Geometry geometry() const {
    return Geometry{blocks_for(x.batch * image_blocks, 1), kBlockThreads}.early();
  }

  /// Its row may be past the last.
  __device__ Place place(int width) const {
    const int image = by_image_blocks.divide(static_cast<int>(blockIdx.x));
    const Index3 at = pack_extents.unravel(
        static_cast<int>((blockIdx.x - image * image_blocks) * kBlockThreads + threadIdx.x));
    return {image, at.outer, at.middle, at.inner * width};
  }

  __device__ static int64_t index(const Nhwc& sizes, const Place& at, int row, int column) {
    return at.image * sizes.height * sizes.width * sizes.channels +
           ((row * static_cast<int>(sizes.width) + column) * static_cast<int>(sizes.channels) +
            at.channel);
  }

  /// Calls visit(x index, tap) for the inputs of one output, in order, leaving out the padding.
  template <class Visit>
  __device__ void for_each_input(const Place& out, Visit visit) const {
    for (int r = 0; r < rows.taps; ++r) {
      for (int s = 0; s < columns.taps; ++s) {
        const int row = rows.input_at(out.row, r);
        const int column = columns.input_at(out.column, s);
        if (rows.inside(row) && columns.inside(column))
          visit(index(x, out, row, column), r * columns.taps + s);
      }
    }
  }

  PoolProblem problem;
  SmallAxis rows;
  SmallAxis columns;
  Nhwc x;
  Nhwc y;
  int image_blocks;
  Divisor by_image_blocks;
  Extents3 pack_extents;
  Divisor by_row_stride;
  Divisor by_column_stride;
};

template <class T, int kWidth>
__global__ void max_forward_kernel(Windows p, const T* x, T* y, int32_t* winners) {
  wait_for_earlier_kernels();
  const Place at = p.place(kWidth);
  if (at.row >= p.y.height) return;
  Pack<kWidth> best{};
  Pack<kWidth, int32_t> winner{};
  bool is_first = true;
  p.for_each_input(at, [&](int64_t in, int32_t tap) {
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
  const int64_t out = Windows::index(p.y, at, at.row, at.column);
  best.store(y + out);
  if (winners != nullptr) winner.store(winners + out);
}

template <class T, int kWidth>
__global__ void avg_forward_kernel(Windows p, const T* x, T* y) {
  wait_for_earlier_kernels();
  const Place at = p.place(kWidth);
  if (at.row >= p.y.height) return;
  Pack<kWidth> sum{};
  p.for_each_input(at, [&](int64_t in, int32_t /*tap*/) { sum += Pack<kWidth>::load(x + in); });
#pragma unroll
  for (int i = 0; i < kWidth; ++i) sum[i] /= p.problem.divisor(at.row, at.column);
  sum.store(y + Windows::index(p.y, at, at.row, at.column));
}

/// The windows that cover one input position along an axis.
struct Covering {
  __device__ Covering(const SmallAxis& axis, const Divisor& by_stride, int64_t outputs, int in)
      : first(in + axis.padding < axis.taps ? 0
                                            : by_stride.divide(in + axis.padding - axis.taps) + 1),
        last(min(by_stride.divide(in + axis.padding), static_cast<int>(outputs) - 1)) {}

  int first;
  int last;
};

/// Max pooling if there are winners, else average pooling.
template <class T, int kWidth>
__global__ void backward_kernel(Windows p, const T* dy, const int32_t* winners, OutputView<T> dx) {
  wait_for_earlier_kernels();
  const Place in = p.place(kWidth);
  if (in.row >= p.x.height) return;
  const Covering rows(p.rows, p.by_row_stride, p.y.height, in.row);
  const Covering columns(p.columns, p.by_column_stride, p.y.width, in.column);
  Pack<kWidth> sum{};
  for (int row = rows.first; row <= rows.last; ++row) {
    for (int column = columns.first; column <= columns.last; ++column) {
      const int64_t out = Windows::index(p.y, in, row, column);
      const int tap = (in.row - p.rows.input_at(row, 0)) * p.columns.taps + in.column -
                      p.columns.input_at(column, 0);
      const float share = winners != nullptr ? 1 : 1 / p.problem.divisor(row, column);
      const auto upstream = Pack<kWidth>::load(dy + out);
      const auto winner =
          winners != nullptr ? Pack<kWidth, int32_t>::load(winners + out) : Pack<kWidth, int32_t>{};
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        if (winners == nullptr || winner[i] == tap) sum[i] += upstream[i] * share;
      }
    }
  }
  sum.store(dx, Windows::index(p.x, in, in.row, in.column));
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
    const auto supports = [](const Op& call) {
      const PoolProblem& p = call.problem;
      return Rung::suits(call, call.*kInput) &&
             std::max(p.x().size(), p.y().size()) / p.batch < INT32_MAX - 65536;
    };
    Rung::add_row(Variant<Op>{.supports = supports, .launch = launcher});
  }

  static int64_t bytes_under_windows(const PoolProblem& p, const Tensor& x) {
    return p.batch * p.rows.inputs_reached() * p.columns.inputs_reached() * p.channels *
           size_of(x.dtype());
  }

  static void max_forward(const MaxPoolForward& call, const Context& context) {
    with_storage(call.x.dtype(), [&]<class T>(T) {
      const Windows windows(call.problem, call.problem.y(), Rung::template kWidth<T>);
      launch(max_forward_kernel<T, Rung::template kWidth<T>>, windows.geometry(),
             context.moving(bytes_under_windows(call.problem, call.x), call.y, call.winners),
             windows, call.x.data<T>(), call.y.data<T>(), call.winners.data<int32_t>());
    });
  }

  static void avg_forward(const AvgPoolForward& call, const Context& context) {
    with_storage(call.x.dtype(), [&]<class T>(T) {
      const Windows windows(call.problem, call.problem.y(), Rung::template kWidth<T>);
      launch(avg_forward_kernel<T, Rung::template kWidth<T>>, windows.geometry(),
             context.moving(bytes_under_windows(call.problem, call.x), call.y), windows,
             call.x.data<T>(), call.y.data<T>());
    });
  }

  static void backward(const PoolProblem& p, const Tensor& dy, const Tensor& winners,
                       const Output& dx, const Context& context) {
    with_storage(dy.dtype(), [&]<class T>(T) {
      const Windows windows(p, p.x(), Rung::template kWidth<T>);
      launch(backward_kernel<T, Rung::template kWidth<T>>, windows.geometry(),
             context.moving(dy, winners, dx), windows, dy.data<T>(), winners.data<int32_t>(),
             OutputView<T>(dx));
    });
  }
};

const Rows<false> plain;
const Rows<true> vectors;

}  // namespace
}  // namespace fovea::kernels::pool_windows
