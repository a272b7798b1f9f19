// Index arithmetic in 32 bits and with no division. In 64 bits it can take longer than the loads.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/cuda/launch.cuh"
#include "kernels/window.h"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// A number in a mixed radix: a pixel as (image, row, column) or a patch element as (r, s, c).
struct Digits {
  int high;
  int middle;
  int low;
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

struct Radix {
  Radix(int64_t middle_digits, int64_t low_digits)
      : middle(static_cast<int>(std::max<int64_t>(middle_digits, 1))),
        low(static_cast<int>(low_digits)),
        by_middle(middle),
        by_low(low) {}

  __device__ Digits split(int value) const {
    const int rest = by_low.divide(value);
    const int high = by_middle.divide(rest);
    return {high, rest - high * middle, value - rest * low};
  }

  __device__ Digits add(Digits a, Digits b) const {
    Digits sum{a.high + b.high, a.middle + b.middle, a.low + b.low};
    if (sum.low >= low) {
      sum.low -= low;
      sum.middle += 1;
    }
    if (sum.middle >= middle) {
      sum.middle -= middle;
      sum.high += 1;
    }
    return sum;
  }

  int middle;
  int low;
  Divisor by_middle;
  Divisor by_low;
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
