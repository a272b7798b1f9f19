// Lab 5. A filter g of three taps gives two outputs from four inputs d:
//
//   y0 = d0 g0 + d1 g1 + d2 g2        y1 = d1 g0 + d2 g1 + d3 g2
//
// That is six multiplications. Do it with four, and a few more additions. Preparing the filter is
// free, as it is done once for a whole image. A hint: (d1 + d2)(g0 + g1 + g2) / 2 is one of the
// four, and both outputs use it.
#include "lab.h"

namespace fovea::labs {

// Your turn: these are right, but multiply too often.
std::array<double, 4> prepare_filter(const std::array<double, 3>& g) {
  return {g[0], g[1], g[2], 0};
}

std::array<Counted, 2> two_outputs(const std::array<Counted, 4>& d,
                                   const std::array<Counted, 4>& filter) {
  return {d[0] * filter[0] + d[1] * filter[1] + d[2] * filter[2],
          d[1] * filter[0] + d[2] * filter[1] + d[3] * filter[2]};
}

}  // namespace fovea::labs
