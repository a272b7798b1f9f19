// A thread for each element copied, or in the rung `vectors` for each eight. The two tensors may
// have different storage types, which makes this the cast too.
#include "kernels/copy/copy.h"
#include "kernels/cuda/pack.cuh"

namespace fovea::kernels::copy_elementwise {
namespace {

template <int kWidth>
__global__ void copy_kernel(const __grid_constant__ StridedWalk walk, Offsets start, float scale,
                            AnyFloats from, AnyFloats to) {
  wait_for_earlier_kernels();
  const int64_t first = thread_item() * kWidth;
  if (first >= walk.count) return;
  const Offsets at = walk.offsets(first);
  const bool is_fill = from.data == nullptr;
  Pack<kWidth> values{};
  if (!is_fill) values = from.load<kWidth>(start.first + at.first, walk.last_stride().first);
#pragma unroll
  for (float& value : values.values) value = is_fill ? scale : scale * value;
  to.store(start.second + at.second, values);
}

template <int kWidth>
struct Rows {
  Rows() {
    PackedRung<(kWidth > 1)>::add_row(
        Variant<Copy>{.supports = supports, .launch = copy, .example = example});
  }

  static bool supports(const Copy& call) {
    return kWidth == 1 || (call.walk.moves_in_packs(kWidth) && call.start.first % kWidth == 0 &&
                           call.start.second % kWidth == 0 && operands_are_aligned(call));
  }

  static void copy(const Copy& call, const Context& context) {
    const int64_t count = call.walk.count;
    const int64_t read = std::min(count, call.from.size()) * size_of(call.from.dtype());
    const int64_t written = bytes_moved(call.to) / call.to.tensor.size() * count;
    launch(copy_kernel<kWidth>, thread_each(count / kWidth).early(), context.moving(read, written),
           call.walk, call.start, static_cast<float>(call.scale), AnyFloats(call.from),
           AnyFloats(call.to));
  }

  static Copy example(Example& draw) {
    draw.use_packs_of(kWidth);
    return Copy::example(draw);
  }
};

const Rows<1> plain;
const Rows<8> vectors;

}  // namespace
}  // namespace fovea::kernels::copy_elementwise
