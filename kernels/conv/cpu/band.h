#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernels/conv/correlation.h"

namespace fovea::kernels {

/// The input that some rows of output need, with its padding written out as zeros, so that the
/// micro-kernel tests no bounds. The copy is small and stays in the core's cache; where there is
/// no padding and nothing to change, there is no copy. Rows count on through the batch, so a band
/// may span images. A thread holds one band at a time.
class Band {
 public:
  /// Copies whole pixels, and changes them on the way.
  using CopyPixels = std::function<void(const float* from, int64_t pixels, float* to)>;

  Band(const Correlation& problem, const float* input, int64_t first_row, int64_t end_row,
       const CopyPixels& copy_pixels = nullptr);

  /// How many rows of output a band should cover.
  static int64_t preferred_rows(const Correlation& problem);

  const float* data() const { return data_; }

  /// Where the patch of a row's first pixel starts, and how far it is to the next pixel's.
  int64_t row_offset(int64_t output_row) const { return (top_of(output_row) - top_) * row_floats_; }
  int64_t pixel_step() const { return problem_.columns.stride * problem_.in_channels; }

  int64_t row_step() const { return problem_.rows.stride * row_floats_; }

  /// Where a tap's channels lie, from the start of a patch.
  int64_t tap_offset(int64_t r, int64_t s) const {
    return r * problem_.rows.dilation * row_floats_ +
           s * problem_.columns.dilation * problem_.in_channels;
  }

 private:
  int64_t top_of(int64_t output_row) const;
  void copy_row(const float* input, int64_t padded_row, const CopyPixels& copy_pixels,
                float* to) const;

  const Correlation& problem_;
  int64_t image_rows_;
  int64_t row_floats_;
  int64_t top_;
  const float* data_;
};

/// The memory that rows `first` to `end` of the output read. Empty past the last row.
std::span<const float> input_under(const Correlation& p, const float* input, int64_t first,
                                   int64_t end);

}  // namespace fovea::kernels
