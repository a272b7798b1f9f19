// A thread for each element of the result, or in the rung `vectors` for each eight. The three
// tensors may each have another storage type.
#include "kernels/cuda/pack.cuh"
#include "kernels/ops/binary/binary.h"

namespace fovea::kernels::binary_elementwise {
namespace {

template <int kWidth>
__global__ void binary_kernel(BinaryKind kind, const __grid_constant__ StridedWalk walk,
                              AnyFloats a, AnyFloats b, AnyFloats y) {
  wait_for_earlier_kernels();
  const int64_t first = thread_item() * kWidth;
  if (first >= walk.count) return;
  const Offsets at = walk.offsets(first);
  Pack<kWidth> values = a.load<kWidth>(at.first, walk.last_stride().first);
  const Pack<kWidth> others = b.load<kWidth>(at.second, walk.last_stride().second);
#pragma unroll
  for (int i = 0; i < kWidth; ++i) values[i] = binary_value(kind, values[i], others[i]);
  y.store(first, values);
}

template <int kWidth>
struct Rows {
  Rows() {
    PackedRung<(kWidth > 1)>::add_row(
        Variant<Binary>{.supports = supports, .launch = apply, .example = example});
  }

  static bool supports(const Binary& call) {
    return kWidth == 1 || (call.walk().moves_in_packs(kWidth) && operands_are_aligned(call));
  }

  static void apply(const Binary& call, const Context& context) {
    launch(binary_kernel<kWidth>, thread_each(call.y.tensor.size() / kWidth).early(),
           context.moving(call.a, call.b, call.y), call.kind, call.walk(), AnyFloats(call.a),
           AnyFloats(call.b), AnyFloats(call.y));
  }

  static Binary example(Example& draw) {
    draw.use_packs_of(kWidth);
    return Binary::example(draw);
  }
};

const Rows<1> plain;
const Rows<8> vectors;

}  // namespace
}  // namespace fovea::kernels::binary_elementwise
