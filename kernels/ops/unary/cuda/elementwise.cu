// A thread for each element. All threads take the same branch of the switch, so it costs little.
// The activations meet the largest tensors, and have the rung `vectors` as well.
#include "kernels/cuda/pack.cuh"
#include "kernels/ops/unary/formulas.h"

namespace fovea::kernels::unary_elementwise {
namespace {

/// With vectors there are only two kinds, so that the compiler drops the other formulas.
template <int kWidth>
__device__ UnaryFunction as_known(UnaryFunction function) {
  if (kWidth > 1 && function.kind != UnaryKind::Curved) function.kind = UnaryKind::LeakyRelu;
  return function;
}

bool is_activation(UnaryKind kind) {
  return kind == UnaryKind::LeakyRelu || kind == UnaryKind::Curved;
}

template <class T, int kWidth>
__global__ void forward_kernel(UnaryFunction function, int64_t size, const T* x, T* y) {
  wait_for_earlier_kernels();
  const int64_t first = thread_item() * kWidth;
  if (first >= size) return;
  auto values = Pack<kWidth>::load(x + first);
#pragma unroll
  for (float& value : values.values) value = unary_value(as_known<kWidth>(function), value);
  values.store(y + first);
}

template <class T, int kWidth>
__global__ void backward_kernel(UnaryFunction function, int64_t size, const T* saved, const T* dy,
                                OutputView<T> dx) {
  wait_for_earlier_kernels();
  const int64_t first = thread_item() * kWidth;
  if (first >= size) return;
  const auto at = Pack<kWidth>::load(saved + first);
  auto gradient = Pack<kWidth>::load(dy + first);
#pragma unroll
  for (int i = 0; i < kWidth; ++i)
    gradient[i] *= unary_derivative(as_known<kWidth>(function), at[i]);
  gradient.store(dx, first);
}

template <bool kHasVectors>
struct Rows {
  using Rung = PackedRung<kHasVectors>;

  Rows() {
    add_row<UnaryForward, &UnaryForward::x>(forward);
    add_row<UnaryBackward, &UnaryBackward::dy>(backward);
  }

  template <class Op, Tensor Op::* kInput>
  static void add_row(void (*launcher)(const Op&, const Context&)) {
    const auto supports = [](const Op& call) {
      return !kHasVectors ||
             (is_activation(call.function.kind) && Rung::suits(call, (call.*kInput).reshape({-1})));
    };
    const auto example = [](Example& draw) {
      draw.use_packs_of(Rung::width(draw.storage()));
      Op call = Op::example(draw);
      if (kHasVectors && !is_activation(call.function.kind))
        call.function.kind = UnaryKind::LeakyRelu;
      return call;
    };
    Rung::add_row(Variant<Op>{.supports = supports, .launch = launcher, .example = example});
  }

  static void forward(const UnaryForward& call, const Context& context) {
    with_storage(call.x.dtype(), [&]<class T>(T) {
      constexpr int kWidth = Rung::template kWidth<T>;
      launch(forward_kernel<T, kWidth>, thread_each(call.y.size() / kWidth).early(), context,
             call.function, call.y.size(), call.x.data<T>(), call.y.data<T>());
    });
  }

  static void backward(const UnaryBackward& call, const Context& context) {
    with_storage(call.dy.dtype(), [&]<class T>(T) {
      constexpr int kWidth = Rung::template kWidth<T>;
      launch(backward_kernel<T, kWidth>, thread_each(call.dy.size() / kWidth).early(),
             context.moving(call.saved, call.dy, call.dx), call.function, call.dy.size(),
             call.saved.data<T>(), call.dy.data<T>(), OutputView<T>(call.dx));
    });
  }
};

const Rows<false> plain;
const Rows<true> vectors;

}  // namespace
}  // namespace fovea::kernels::unary_elementwise
