// A thread for each kWidth channels of a pixel that is written. The gradient too is gathered, since
// scattering it would need atomics.
#include "kernels/cuda/indices.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/ops/resample/resample.h"

namespace fovea::kernels::resample_pixels {
namespace {

struct Mapping {
  Mapping(const Resample& call, int64_t width)
      : rows(call.rows),
        columns(call.columns),
        is_gradient(call.is_gradient),
        fill(call.fill),
        source(image_sizes(Resample::kName, call.from.shape())),
        packs(call.to.tensor.size() / width),
        height(static_cast<int>(call.to.tensor.dim(1))),
        extents(call.to.tensor.dim(2), source.channels / width) {}

  AxisMap rows;
  AxisMap columns;
  bool is_gradient;
  float fill;
  Nhwc source;
  int64_t packs;
  int height;
  Extents3 extents;  ///< They give a pack's row in the whole batch, its column and its channels.
};

template <class T, int kWidth>
__global__ void resample_kernel(Mapping p, const T* from, OutputView<T> to) {
  wait_for_earlier_kernels();
  if (thread_item() >= p.packs) return;
  const Index3 at = p.extents.unravel(static_cast<int>(thread_item()));
  Pack<kWidth> sum{};
  bool has_terms = false;
  const auto add_row = [&](int row, float down) {
    const T* first = from + p.source.index(at.outer / p.height, row, 0, int64_t{at.inner} * kWidth);
    Resample::for_each_term<float>(
        p.columns, p.is_gradient, at.middle, [&](int column, float across) {
          const auto values = Pack<kWidth>::load(first + column * p.source.channels);
#pragma unroll
          for (int i = 0; i < kWidth; ++i) sum[i] += down * across * values[i];
          has_terms = true;
        });
  };
  Resample::for_each_term<float>(p.rows, p.is_gradient, at.outer % p.height, add_row);
#pragma unroll
  for (float& value : sum.values) value = has_terms ? value : p.fill;
  sum.store(to, thread_item() * kWidth);
}

template <bool kHasVectors>
struct Rows {
  using Rung = PackedRung<kHasVectors>;

  Rows() { Rung::add_row(Variant<Resample>{.supports = supports, .launch = resample}); }

  static bool supports(const Resample& call) {
    return Rung::suits(call, call.from) &&
           call.to.tensor.size() / Rung::width(call.from.dtype()) < INT32_MAX;
  }

  static void resample(const Resample& call, const Context& context) {
    with_storage(call.from.dtype(), [&]<class T>(T) {
      const Mapping mapping(call, Rung::template kWidth<T>);
      launch(resample_kernel<T, Rung::template kWidth<T>>, thread_each(mapping.packs).early(),
             context.moving(call.bytes_read(), call.to), mapping, call.from.data<T>(),
             OutputView<T>(call.to));
    });
  }
};

const Rows<false> plain;
const Rows<true> vectors;

}  // namespace
}  // namespace fovea::kernels::resample_pixels
