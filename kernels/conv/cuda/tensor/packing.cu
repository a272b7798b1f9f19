#include "kernels/conv/cuda/tensor/packing.cuh"

#include "kernels/cuda/column_block.cuh"
#include "kernels/cuda/ptx.cuh"
#include "kernels/runtime/storage.h"
#include "tensor/memory/shadow.h"

namespace fovea::kernels {
namespace {

struct Unfolding {
  /// -1 if there is none.
  __device__ int source_column(int column, int tap) const {
    if (!is_reversed) return axis.input_at(column, tap);
    const int start = column + axis.padding - tap * axis.dilation;
    return start % axis.stride == 0 ? start / axis.stride : -1;
  }

  int chunks;
  Extents3 chunk_extents;  ///< (row, column, chunk)
  Extents3
      value_extents;  ///< Within a packed pixel: (0, tap, channel), unless it is past the last tap.
  int source_width;
  SmallAxis axis;
  bool is_reversed;
};

template <class T>
__global__ void unfold_kernel(Unfolding unfolding, const T* source, T* to) {
  wait_for_earlier_kernels();
  if (thread_item() >= unfolding.chunks) return;
  const Index3 at = unfolding.chunk_extents.unravel(static_cast<int>(thread_item()));
  Pack<kVector<T>> chunk{};
#pragma unroll
  for (int i = 0; i < kVector<T>; ++i) {
    const auto [past_the_end, tap, channel] =
        unfolding.value_extents.unravel(at.inner * kVector<T> + i);
    const int column = unfolding.source_column(at.middle, tap);
    if (past_the_end > 0 || column < 0 || column >= unfolding.source_width) continue;
    chunk[i] = source[(at.outer * unfolding.source_width + column) * unfolding.value_extents.inner +
                      channel];
  }
  chunk.store(to + thread_item() * kVector<T>);
}

/// A thread for each value of the matrix.
__global__ void pack_filters_kernel(FilterLayout layout, Extents3 element_extents,
                                    const float* weights, AnyFloats to) {
  wait_for_earlier_kernels();
  if (thread_item() >= int64_t{layout.filters} * layout.elements()) return;
  const auto item = static_cast<int>(thread_item());
  int k = item / layout.elements();
  auto [r, s, c] = element_extents.unravel(item % layout.elements());
  if (layout.fold == Fold::IntoInputs) {
    s = c / layout.inputs;
    c %= layout.inputs;
  } else if (layout.fold == Fold::IntoOutputs) {
    s = k / layout.outputs;
    k %= layout.outputs;
  }
  float value =
      s < layout.window_columns && c < layout.inputs ? weights[layout.weight.index(k, r, s, c)] : 0;
  if (to.dtype == DType::F32) value = __uint_as_float(ptx::round_to_tf32(__float_as_uint(value)));
  to.store(item, value);
}

/// Where a weight lies in one slice of the product's sums.
__device__ int place_in_slice(const FilterLayout& layout, const Extents3& filter_extents,
                              int weight) {
  const auto [row, s, c] = filter_extents.unravel(weight);
  const int k = row / layout.window_rows;
  const int r = row % layout.window_rows;
  const int filter = layout.fold == Fold::IntoOutputs ? s * layout.outputs + k : k;
  const int tap = layout.fold == Fold::None ? r * layout.taps_across + s : r;
  return filter * layout.elements() + tap * layout.padded_inputs +
         (layout.fold == Fold::IntoInputs ? s * layout.inputs + c : c);
}

/// A column for each kWidth weights, and then for each kWidth biases. It is more than 1 only where
/// the slices are laid out as the weights are.
template <int kWidth>
__global__ void add_slices_kernel(ColumnPlan plan, FilterLayout layout, Extents3 filter_extents,
                                  int weights, GradientSlices slices, OutputView<float> dw,
                                  OutputView<float> dbias) {
  wait_for_earlier_kernels();
  const int first = static_cast<int>(plan.column()) * kWidth;
  const bool is_weight = first < weights;
  const int index = is_weight ? first : first - weights;
  const int place =
      is_weight && kWidth == 1 ? place_in_slice(layout, filter_extents, index) : index;
  const float* sums = is_weight ? slices.weights : slices.bias;
  const int stride = layout.filters * (is_weight ? layout.elements() : 1);
  Pack<kWidth> sum{};
  plan.for_my_rows_in_batches<4>(
      [&](int64_t slice) { return Pack<kWidth>::load(sums + slice * stride + place); },
      [&](int64_t /*slice*/, const Pack<kWidth>& part) { sum += part; });
  sum = combine_column(sum);
  if (plan.holds_result()) sum.store(is_weight ? dw : dbias, index);
}

template <class T>
__global__ void shift_and_add_kernel(FilterLayout layout, SmallAxis columns,
                                     Extents3 output_extents, const float* partial,
                                     const __grid_constant__ Epilogue epilogue) {
  wait_for_earlier_kernels();
  if (thread_item() >= int64_t{epilogue.pixels} * epilogue.channels) return;
  const auto [row, out_column, channel] = output_extents.unravel(static_cast<int>(thread_item()));
  float sum = epilogue.bias != nullptr ? epilogue.bias[channel] : 0;
  for (int s = 0; s < columns.taps; ++s) {
    const int column = columns.input_at(out_column, s);
    if (columns.inside(column))
      sum +=
          partial[(row * columns.input + column) * layout.filters + s * layout.outputs + channel];
  }
  const int offset = epilogue.offset_of(row * output_extents.middle + out_column) + channel;
  if (epilogue.residual != nullptr) sum += static_cast<const T*>(epilogue.residual)[offset];
  static_cast<T*>(epilogue.out)[offset] = epilogue.activation.apply(sum);
}

int64_t weight_count(const FilterLayout& layout) {
  return int64_t{layout.outputs} * layout.window_rows * layout.window_columns * layout.inputs;
}

/// The plain layout of the forward pass is the one that the optimiser keeps up to date.
std::vector<int64_t> shadow_key(const FilterLayout& layout, const Tensor& weights) {
  std::vector<int64_t> key = rounded_key(layout.precision);
  const int* strides = layout.weight.strides;
  const bool is_forward = strides[3] == 1 && strides[0] == layout.elements() && strides[2] > 0;
  if (layout.is_plain() && is_forward && weight_count(layout) == weights.size()) return key;
  key.insert(key.end(), {static_cast<int64_t>(layout.fold), layout.weight.offset, strides[0],
                         strides[1], strides[2], strides[3], layout.outputs, layout.window_rows,
                         layout.window_columns, layout.inputs});
  return key;
}

}  // namespace

inline namespace FOVEA_GPU {

FilterLayout::FilterLayout(const Correlation& p, Fold fold, Precision precision)
    : fold(fold),
      precision(precision),
      weight(p.weight),
      outputs(static_cast<int>(p.out_channels)),
      window_rows(static_cast<int>(p.rows.taps)),
      window_columns(static_cast<int>(p.columns.taps)),
      inputs(static_cast<int>(p.in_channels)),
      filters(fold == Fold::IntoOutputs ? static_cast<int>(round_up(p.columns.taps * outputs, 4))
                                        : outputs),
      taps_across(fold == Fold::None ? window_columns : 1),
      padded_inputs(static_cast<int>(
          chunk_values(precision) *
          chunks_for(fold == Fold::IntoInputs ? p.columns.taps : 1, inputs, precision))) {}

bool is_packed_already(const ImagePacking& packing, const Tensor& source) {
  const Axis& unfold = packing.unfold;
  return unfold.taps == 1 && unfold.stride == 1 && unfold.padding == 0 &&
         unfold.input == unfold.output &&
         packing.source.channels % chunk_values(packing.precision) == 0 &&
         is_aligned(source.raw_data());
}

void pack_images(const ImagePacking& packing, const Tensor& source, uint4* to,
                 const Context& context) {
  const Unfolding unfolding{static_cast<int>(packing.chunks()),
                            {packing.width(), packing.chunks_per_pixel()},
                            {packing.unfold.taps, packing.source.channels},
                            static_cast<int>(packing.source.width),
                            SmallAxis(packing.unfold),
                            packing.is_reversed};
  with_storage(source.dtype(), [&]<class T>(T) {
    launch(unfold_kernel<T>, thread_each(packing.chunks()).early(),
           context.moving(source, 16 * packing.chunks()), unfolding, source.data<T>(),
           reinterpret_cast<T*>(to));
  });
}

Tensor packed_filters(const FilterLayout& layout, const Tensor& weights, const Context& context) {
  const Context queue = Context{context.stream}.moving(4 * weight_count(layout), layout.bytes());
  const auto pack = [layout, queue](const Tensor& from, const Tensor& to) {
    launch(pack_filters_kernel, thread_each(to.size()).early(), queue, layout,
           Extents3(layout.taps_across, layout.padded_inputs), from.data(), AnyFloats(to));
  };
  return Shadow::of(weights, {shadow_key(layout, weights),
                              {layout.filters, layout.elements()},
                              storage_type(layout.precision),
                              pack});
}

void add_slices(const FilterLayout& layout, const GradientSlices& slices,
                const ConvWeightGradient& call, const Context& context) {
  const int64_t values = call.dw.tensor.size() + call.dbias.tensor.size();
  const bool has_vectors =
      layout.is_plain() && layout.filters % 4 == 0 && operands_are_aligned(call);
  // The more slices there are, the more threads share a column.
  const uint64_t sharing =
      std::min<uint64_t>(std::bit_ceil<uint64_t>(ceil_div(slices.count, 8)), 32);
  const ColumnPlan plan(slices.count, has_vectors ? values / 4 : values,
                        {.slices = 1, .block_columns = kBlockThreads / sharing});
  launch(has_vectors ? add_slices_kernel<4> : add_slices_kernel<1>,
         plan.geometry<Pack<4>>().early(),
         context.moving(4 * slices.count * values, call.dw, call.dbias), plan, layout,
         Extents3(layout.window_columns, layout.inputs), static_cast<int>(call.dw.tensor.size()),
         slices, OutputView<float>(call.dw), OutputView<float>(call.dbias));
}

void shift_and_add(const Correlation& p, const FilterLayout& layout, const float* partial,
                   const Epilogue& epilogue, const Context& context) {
  with_storage(storage_type(layout.precision), [&]<class T>(T) {
    launch(shift_and_add_kernel<T>, thread_each(p.pixels() * p.out_channels).early(), context,
           layout, SmallAxis(p.columns), Extents3(p.columns.output, p.out_channels), partial,
           epilogue);
  });
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
