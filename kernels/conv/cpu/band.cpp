#include "kernels/conv/cpu/band.h"

#include <algorithm>

#include "kernels/cpu/scratch.h"

namespace fovea::kernels {
namespace {

int64_t window_span(const Axis& axis) {
  return std::max<int64_t>(axis.taps - 1, 0) * axis.dilation + 1;
}

int64_t padded_size(const Axis& axis) {
  return (axis.output - 1) * axis.stride + window_span(axis);
}

bool stays_inside(const Axis& axis) { return axis.padding == 0 && padded_size(axis) <= axis.input; }

bool has_all_channels(const Correlation& problem) {
  return problem.in.strides[2] == problem.in_channels;
}

}  // namespace

Band::Band(const Correlation& problem, const float* input, int64_t first_row, int64_t end_row,
           const CopyPixels& copy_pixels)
    : problem_(problem) {
  const bool in_place = stays_inside(problem.rows) && stays_inside(problem.columns) &&
                        has_all_channels(problem) && !copy_pixels;
  image_rows_ = in_place ? problem.rows.input : padded_size(problem.rows);
  row_floats_ =
      (in_place ? problem.columns.input : padded_size(problem.columns)) * problem.in_channels;
  top_ = top_of(first_row);
  if (in_place) {
    data_ = input + top_ * row_floats_;
    return;
  }
  thread_local Scratch scratch;
  const int64_t rows = top_of(end_row - 1) + window_span(problem.rows) - top_;
  float* copy = scratch.floats(rows * row_floats_);
  for (int64_t row = 0; row < rows; ++row)
    copy_row(input, top_ + row, copy_pixels, copy + row * row_floats_);
  data_ = copy;
}

int64_t Band::preferred_rows(const Correlation& problem) {
  // Enough pixels to reuse each panel of weights many times. Three rows of an even width are a
  // whole number of the micro-kernel's tiles.
  const int64_t pixel_floats = problem.in_channels * problem.rows.stride * problem.columns.stride;
  const int64_t pixels = pixel_floats > 256 ? 84 : 168;  // Fewer, if they would crowd the cache.
  return round_up(ceil_div(pixels, problem.columns.output), 3);
}

int64_t Band::top_of(int64_t output_row) const {
  const Axis& rows = problem_.rows;
  return output_row / rows.output * image_rows_ + output_row % rows.output * rows.stride;
}

void Band::copy_row(const float* input, int64_t padded_row, const CopyPixels& copy_pixels,
                    float* to) const {
  const Axis& columns = problem_.columns;
  const int64_t channels = problem_.in_channels;
  const int64_t row = padded_row % image_rows_ - problem_.rows.padding;
  const int64_t begin = std::max<int64_t>(columns.padding, 0);
  const int64_t end = std::min(columns.padding + columns.input, padded_size(columns));
  if (!problem_.rows.inside(row) || begin >= end) {
    std::fill_n(to, row_floats_, 0.0F);
    return;
  }
  std::fill(to, to + begin * channels, 0.0F);
  std::fill(to + end * channels, to + row_floats_, 0.0F);
  const int64_t pixels_per_copy = has_all_channels(problem_) ? end - begin : 1;
  for (int64_t column = begin; column < end; column += pixels_per_copy) {
    const int64_t from =
        problem_.in.index(padded_row / image_rows_, row, column - columns.padding, 0);
    if (copy_pixels) {
      copy_pixels(input + from, pixels_per_copy, to + column * channels);
    } else {
      std::copy_n(input + from, pixels_per_copy * channels, to + column * channels);
    }
  }
}

std::span<const float> input_under(const Correlation& p, const float* input, int64_t first,
                                   int64_t end) {
  end = std::min(end, p.batch * p.rows.output);
  if (first >= end || p.rows.taps == 0) return {};
  const auto start_of = [&](int64_t row, int64_t tap, int64_t more) {
    const int64_t in =
        std::clamp<int64_t>(p.rows.input_at(row % p.rows.output, tap) + more, 0, p.rows.input);
    return input + (row / p.rows.output * p.rows.input + in) * p.in.strides[1];
  };
  return {start_of(first, 0, 0), start_of(end - 1, p.rows.taps - 1, 1)};
}

}  // namespace fovea::kernels
