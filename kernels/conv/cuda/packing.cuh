// Tensors are fp32 with any number of channels. The tensor cores want whole chunks in their own
// format, so a launch on each side of the product converts.
#pragma once

#include "kernels/conv/cuda/chunk_gemm.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Where the columns of the filter go; see few_channels.cu.
enum class Fold : uint8_t { None, IntoInputs, IntoOutputs };

/// How a correlation's weights [k, r, s, c] lie in the product's matrix [filter, element].
struct FilterLayout {
  FilterLayout(const Correlation& p, Fold fold, Precision precision);

  FOVEA_HOST_DEVICE int elements() const { return window_rows * taps_across * padded_inputs; }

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
  int64_t chunks_per_pixel() const {
    return ceil_div(unfold.taps * source.channels, chunk_values(precision));
  }
  int64_t chunks() const { return source.batch * source.height * width() * chunks_per_pixel(); }

  Precision precision;
  Nhwc source;
  Axis unfold = {source.width, source.width};
  bool is_reversed = false;
};

/// Whether the tensor is whole chunks as it stands, as it may be in tf32.
bool is_packed_already(const ImagePacking& packing, const float* source);
void pack_images(const ImagePacking& packing, const float* source, uint4* to,
                 const Context& context);
void pack_filters(const FilterLayout& layout, const float* weights, uint4* to,
                  const Context& context);

/// Adds the slices [slice, filter, element] in order, so that the bits never depend on timing.
void unpack_weight_gradient(const FilterLayout& layout, const float* slices, int64_t slice_count,
                            OutputView<float> dw, const Context& context);

/// For Fold::IntoOutputs: adds each output's terms, from `partial` [n, row, input column, filter].
void shift_and_add(const Correlation& p, const FilterLayout& layout, const float* partial,
                   const Epilogue& epilogue, const Context& context);

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
