// Index arithmetic in 32 bits and with no division. In 64 bits it can take longer than the loads.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/cuda/launch.cuh"
#include "kernels/window.h"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// An index with three axes, such as a pixel's (image, row, column) or a filter's (r, s, c).
struct Index3 {
  int outer;
  int middle;
  int inner;
};

/// A GPU takes some 20 instructions to divide, and two to multiply by a reciprocal that the host
/// has worked out. It is exact for every int that is not negative.
struct Divisor {
  explicit Divisor(int value)
      : shift(31 + static_cast<int>(std::bit_width(static_cast<unsigned>(value - 1)))),
        reciprocal(ceil_div(int64_t{1} << shift, value)) {}

  __device__ int divide(int value) const {
    return static_cast<int>(static_cast<unsigned>(value) * uint64_t{reciprocal} >> shift);
  }

  int shift;
  unsigned reciprocal;
};

/// The sizes of an Index3's two inner axes. The outer axis has no limit.
struct Extents3 {
  Extents3(int64_t middle_size, int64_t inner_size)
      : middle(static_cast<int>(std::max<int64_t>(middle_size, 1))),
        inner(static_cast<int>(inner_size)),
        by_middle(middle),
        by_inner(inner) {}

  /// Turns a flat index into three, as NumPy's unravel_index does.
  __device__ Index3 unravel(int value) const {
    const int rest = by_inner.divide(value);
    const int outer = by_middle.divide(rest);
    return {outer, rest - outer * middle, value - rest * inner};
  }

  /// Advances an index with carries, which is cheaper than unravelling it again.
  __device__ Index3 add(Index3 a, Index3 b) const {
    Index3 sum{a.outer + b.outer, a.middle + b.middle, a.inner + b.inner};
    if (sum.inner >= inner) {
      sum.inner -= inner;
      sum.middle += 1;
    }
    if (sum.middle >= middle) {
      sum.middle -= middle;
      sum.outer += 1;
    }
    return sum;
  }

  int middle;
  int inner;
  Divisor by_middle;
  Divisor by_inner;
};

struct SmallAxis {
  explicit SmallAxis(const Axis& axis)
      : input(static_cast<int>(axis.input)),
        taps(static_cast<int>(axis.taps)),
        stride(static_cast<int>(axis.stride)),
        padding(static_cast<int>(axis.padding)),
        dilation(static_cast<int>(axis.dilation)) {}

  __device__ int input_at(int out, int tap) const {
    return out * stride + tap * dilation - padding;
  }
  __device__ bool inside(int in) const {
    return static_cast<unsigned>(in) < static_cast<unsigned>(input);
  }

  int input;
  int taps;
  int stride;
  int padding;
  int dilation;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
