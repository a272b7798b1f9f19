// The forward pass and the data gradient are the same loop on different views of the tensors:
//
//   out[n, p, q, k] = sum over r, s, c of in[n, rows.input_at(p, r), columns.input_at(q, s), c]
//                                         * weight[k, r, s, c]
//
// For the data gradient, `in` is dy, and the weights are seen flipped, with their inputs and
// outputs swapped. So a device needs one fast kernel for both passes.
#pragma once

#include "kernels/conv/conv.h"

namespace fovea::kernels {

/// Where element [a, b, c, d] of a view lies in its tensor.
struct View4 {
  int64_t offset;
  int64_t strides[4];

  FOVEA_HOST_DEVICE int64_t index(int64_t a, int64_t b, int64_t c, int64_t d) const {
    return offset + a * strides[0] + b * strides[1] + c * strides[2] + d * strides[3];
  }
};

struct Correlation {
  FOVEA_HOST_DEVICE int64_t pixels() const { return batch * rows.output * columns.output; }
  /// The length of each sum.
  FOVEA_HOST_DEVICE int64_t patch_size() const { return rows.taps * columns.taps * in_channels; }
  /// The values of `in` that some tap reaches.
  int64_t inputs_read() const {
    return batch * rows.inputs_reached() * columns.inputs_reached() * in_channels;
  }

  int64_t batch;
  int64_t in_channels;
  int64_t out_channels;
  Axis rows;
  Axis columns;
  View4 in;  ///< Channels are adjacent in `in` and `out`.
  View4 weight;
  View4 out;
};

/// The weight gradient uses these views too, with dy as `out`.
Correlation correlation_of_group(const ConvProblem& problem, int64_t group);
/// One for each group.
std::vector<Correlation> forward_correlations(const ConvProblem& problem);

/// With a stride, each input pixel is reached by only some taps. Pixels whose positions are equal
/// modulo the stride share them, so each such class is a dense correlation with stride 1. A class
/// may have no taps; its sums are then zero, and must still be written.
std::vector<Correlation> data_gradient_classes(const Correlation& forward);
/// Those of every group.
std::vector<Correlation> data_gradient_correlations(const ConvProblem& problem);

}  // namespace fovea::kernels
