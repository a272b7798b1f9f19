// The tensor cores want whole chunks of channels. Most layers have them as they are. For the rest,
// and for the folds of few_channels.cu, a launch on each side of the product rearranges.
#pragma once

#include "kernels/conv/cuda/tensor/products.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Where the columns of the filter go; see few_channels.cu.
enum class Fold : uint8_t { None, IntoInputs, IntoOutputs };

/// Of a packed pixel that holds the channels of `taps` pixels. Folded ones are padded to whole
/// sectors: a product reads 48 bytes a pixel more slowly than 64.
inline int64_t chunks_for(int64_t taps, int64_t channels, Precision precision) {
  const int64_t chunks = ceil_div(taps * channels, chunk_values(precision));
  return taps > 1 && chunks > 1 ? round_up(chunks, 2) : chunks;
}

/// How a correlation's weights [k, r, s, c] lie in the product's matrix [filter, element].
struct FilterLayout {
  FilterLayout(const Correlation& p, Fold fold, Precision precision);

  FOVEA_HOST_DEVICE int elements() const { return window_rows * taps_across * padded_inputs; }
  int64_t bytes() const { return int64_t{filters} * elements() * size_of(storage_type(precision)); }
  /// Whether the matrix is the dense tensor [k, r, s, c] as it stands.
  bool is_plain() const { return fold == Fold::None && padded_inputs == inputs; }

  Fold fold;
  Precision precision;
  SmallView weight;
  int outputs, window_rows, window_columns, inputs;  ///< Of the weights.
  int filters, taps_across, padded_inputs;           ///< Of the matrix.
};

/// An image tensor as chunks. With `unfold`, each packed pixel holds the channels of all the source
/// pixels that the axis's taps reach from it, or, if `is_reversed`, that reach it.
struct ImagePacking {
  int64_t width() const { return is_reversed ? unfold.input : unfold.output; }
  int64_t chunks_per_pixel() const { return chunks_for(unfold.taps, source.channels, precision); }
  int64_t chunks() const { return source.batch * source.height * width() * chunks_per_pixel(); }

  Precision precision;
  Nhwc source;
  Axis unfold = {source.width, source.width};
  bool is_reversed = false;
};

/// Whether the tensor is whole chunks as it stands.
bool is_packed_already(const ImagePacking& packing, const Tensor& source);
void pack_images(const ImagePacking& packing, const Tensor& source, uint4* to,
                 const Context& context);

/// The F32 weights as the matrix, rounded to the precision. It is a Shadow of theirs, so nothing is
/// launched unless they have changed.
Tensor packed_filters(const FilterLayout& layout, const Tensor& weights, const Context& context);

/// The weight gradient's sums: `weights` is [slice, filter, element], and `bias` [slice, filter].
struct GradientSlices {
  int64_t count;
  float* weights;
  float* bias;
};

/// Adds the slices in order, so that the bits never depend on timing.
void add_slices(const FilterLayout& layout, const GradientSlices& slices,
                const ConvWeightGradient& call, const Context& context);

/// For Fold::IntoOutputs: adds each output's terms, from `partial` [n, row, input column, filter].
void shift_and_add(const Correlation& p, const FilterLayout& layout, const float* partial,
                   const Epilogue& epilogue, const Context& context);

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
