#include "kernels/conv/cuda/packing.cuh"

#include "kernels/cuda/ptx.cuh"

namespace fovea::kernels {
namespace {

/// value_at(i) gives the chunk's values. tf32 is rounded later, on its way into mma.
template <class ValueAt>
__device__ uint4 make_chunk(Precision precision, ValueAt value_at) {
  unsigned words[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    words[i] = chunk_values(precision) == 4
                   ? __float_as_uint(value_at(i))
                   : ptx::round_pair(precision, value_at(2 * i), value_at(2 * i + 1));
  }
  return {words[0], words[1], words[2], words[3]};
}

__global__ void narrow_kernel(Precision precision, int64_t chunks, const float* source, uint4* to) {
  const int64_t item = thread_item();
  if (item >= chunks) return;
  const auto low = Pack<4>::load(source + 8 * item);
  const auto high = Pack<4>::load(source + 8 * item + 4);
  to[item] = make_chunk(precision, [&](int i) { return i < 4 ? low[i] : high[i - 4]; });
}

struct Unfolding {
  /// -1 if there is none.
  __device__ int source_column(int column, int tap) const {
    if (!is_reversed) return axis.input_at(column, tap);
    const int start = column + axis.padding - tap * axis.dilation;
    return start % axis.stride == 0 ? start / axis.stride : -1;
  }

  Precision precision;
  int chunks;
  Radix radix;  ///< Of a chunk: (row, column, chunk).
  int source_width;
  int channels;
  SmallAxis axis;
  bool is_reversed;
};

__global__ void unfold_kernel(Unfolding unfolding, const float* source, uint4* to) {
  if (thread_item() >= unfolding.chunks) return;
  const Digits at = unfolding.radix.split(static_cast<int>(thread_item()));
  to[thread_item()] = make_chunk(unfolding.precision, [&](int i) {
    const int place = at.low * chunk_values(unfolding.precision) + i;
    const int tap = place / unfolding.channels;
    const int column = unfolding.source_column(at.middle, tap);
    if (tap >= unfolding.axis.taps || column < 0 || column >= unfolding.source_width) return 0.0F;
    return source[(at.high * unfolding.source_width + column) * unfolding.channels +
                  place % unfolding.channels];
  });
}

__global__ void pack_filters_kernel(FilterLayout layout, const float* weights, uint4* to) {
  const int64_t first = thread_item() * chunk_values(layout.precision);
  if (first >= int64_t{layout.filters} * layout.elements()) return;
  const auto filter = static_cast<int>(first / layout.elements());
  const Digits element = Radix{layout.taps_across, layout.padded_inputs}.split(
      static_cast<int>(first % layout.elements()));
  to[thread_item()] = make_chunk(layout.precision, [&](int i) {
    int k = filter;
    int s = element.middle;
    int c = element.low + i;
    if (layout.fold == Fold::IntoInputs) {
      s = c / layout.inputs;
      c %= layout.inputs;
    } else if (layout.fold == Fold::IntoOutputs) {
      s = k / layout.outputs;
      k %= layout.outputs;
    }
    return s < layout.window_columns && c < layout.inputs
               ? weights[layout.weight.index(k, element.high, s, c)]
               : 0;
  });
}

__global__ void unpack_kernel(FilterLayout layout, Nhwc sizes, const float* slices,
                              int64_t slice_count, OutputView<float> dw) {
  if (thread_item() >= sizes.size()) return;
  const auto [k, r, s, c] = sizes.position(thread_item());
  const int64_t filter = layout.fold == Fold::IntoOutputs ? s * layout.outputs + k : k;
  const int64_t tap = layout.fold == Fold::None ? r * layout.taps_across + s : r;
  const int64_t element =
      tap * layout.padded_inputs + (layout.fold == Fold::IntoInputs ? s * layout.inputs + c : c);
  float sum = 0;
#pragma unroll 4
  for (int64_t slice = 0; slice < slice_count; ++slice)
    sum += slices[(slice * layout.filters + filter) * layout.elements() + element];
  dw.store(thread_item(), sum);
}

__global__ void shift_and_add_kernel(FilterLayout layout, SmallAxis columns, int64_t size,
                                     const float* partial, Epilogue epilogue) {
  if (thread_item() >= size) return;
  const Digits at =
      Radix{epilogue.pixel_radix.low, layout.outputs}.split(static_cast<int>(thread_item()));
  float sum = 0;
  for (int s = 0; s < columns.taps; ++s) {
    const int column = columns.input_at(at.middle, s);
    if (columns.inside(column))
      sum += partial[(at.high * columns.input + column) * layout.filters + s * layout.outputs +
                     at.low];
  }
  epilogue.finish<1>(epilogue.offset_of(at.high * epilogue.pixel_radix.low + at.middle), at.low,
                     {{sum}});
}

bool is_whole_chunks(const ImagePacking& packing, const float* source) {
  const Axis& unfold = packing.unfold;
  return unfold.taps == 1 && unfold.stride == 1 && unfold.padding == 0 &&
         unfold.input == unfold.output &&
         packing.source.channels % chunk_values(packing.precision) == 0 && is_aligned(source);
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
      filters(fold == Fold::IntoOutputs ? static_cast<int>(round_up(p.columns.taps * outputs, 2))
                                        : outputs),
      taps_across(fold == Fold::None ? window_columns : 1),
      padded_inputs(static_cast<int>(round_up(
          fold == Fold::IntoInputs ? p.columns.taps * inputs : inputs, chunk_values(precision)))) {}

bool is_packed_already(const ImagePacking& packing, const float* source) {
  return chunk_values(packing.precision) == 4 && is_whole_chunks(packing, source);
}

void pack_images(const ImagePacking& packing, const float* source, uint4* to,
                 const Context& context) {
  if (chunk_values(packing.precision) == 8 && is_whole_chunks(packing, source)) {
    return launch(narrow_kernel, thread_each(packing.chunks()), context, packing.precision,
                  packing.chunks(), source, to);
  }
  const Unfolding unfolding{
      packing.precision,
      static_cast<int>(packing.chunks()),
      {static_cast<int>(packing.width()), static_cast<int>(packing.chunks_per_pixel())},
      static_cast<int>(packing.source.width),
      static_cast<int>(packing.source.channels),
      SmallAxis(packing.unfold),
      packing.is_reversed};
  launch(unfold_kernel, thread_each(packing.chunks()), context, unfolding, source, to);
}

void pack_filters(const FilterLayout& layout, const float* weights, uint4* to,
                  const Context& context) {
  const int64_t chunks =
      int64_t{layout.filters} * layout.elements() / chunk_values(layout.precision);
  launch(pack_filters_kernel, thread_each(chunks), context, layout, weights, to);
}

void unpack_weight_gradient(const FilterLayout& layout, const float* slices, int64_t slice_count,
                            OutputView<float> dw, const Context& context) {
  const Nhwc sizes{layout.outputs, layout.window_rows, layout.window_columns, layout.inputs};
  launch(unpack_kernel, thread_each(sizes.size()), context, layout, sizes, slices, slice_count, dw);
}

void shift_and_add(const Correlation& p, const FilterLayout& layout, const float* partial,
                   const Epilogue& epilogue, const Context& context) {
  const int64_t size = p.pixels() * p.out_channels;
  launch(shift_and_add_kernel, thread_each(size), context, layout, SmallAxis(p.columns), size,
         partial, epilogue);
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
