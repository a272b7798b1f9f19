// A walk over several strided tensors in step, for broadcasting, slicing and permuting.
#pragma once

#include <algorithm>
#include <string_view>

#include "kernels/op.h"

namespace fovea::kernels {

/// Where a walk stands in each of its two tensors, or how far it moves in them, in elements.
struct Offsets {
  int64_t first = 0;
  int64_t second = 0;
};

struct StridedWalk {
  static constexpr int kMaxRank = 6;

  /// Merges axes that both tensors cross without a jump, so that the last axis is long.
  static StridedWalk over(const Shape& shape, const std::vector<int64_t>& first_strides,
                          const std::vector<int64_t>& second_strides);

  FOVEA_HOST_DEVICE Offsets offsets(int64_t index) const {
    Offsets at;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const int64_t position = index % sizes[axis];
      index /= sizes[axis];
      at.first += position * strides[axis].first;
      at.second += position * strides[axis].second;
    }
    return at;
  }

  /// Calls run(index, offsets, length) for each stretch of the last axis within [begin, end).
  template <class Run>
  void for_each_run(int64_t begin, int64_t end, Run run) const {
    const int64_t last_size = sizes[rank - 1];
    Offsets at;
    int64_t column = begin % last_size;
    int64_t rows_left = 0;  // That follow by one stride, so that their offsets take no division.
    for (int64_t index = begin; index < end; column = 0) {
      if (rows_left-- > 0) {
        at = {at.first + strides[rank - 2].first, at.second + strides[rank - 2].second};
      } else {
        at = offsets(index);
        if (rank > 1 && column == 0)
          rows_left = sizes[rank - 2] - 1 - index / last_size % sizes[rank - 2];
      }
      const int64_t length = std::min(end - index, last_size - column);
      run(index, at, length);
      index += length;
    }
  }
  FOVEA_HOST_DEVICE Offsets last_stride() const { return strides[rank - 1]; }

  /// Whether each `width` steps cover an aligned run of neighbours in each tensor, or stand still.
  bool moves_in_packs(int64_t width) const;

  int64_t count = 1;
  int rank = 0;
  int64_t sizes[kMaxRank] = {};
  Offsets strides[kMaxRank] = {};
};

/// NumPy's rule: shapes are aligned at their ends, and a size of 1 stretches.
Shape broadcast_shape(std::string_view op, const Shape& a, const Shape& b);

/// Strides that read a dense tensor as if it were stretched to `target`.
std::vector<int64_t> broadcast_strides(const Shape& shape, const Shape& target);

}  // namespace fovea::kernels
