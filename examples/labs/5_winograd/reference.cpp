// What the answers are compared with.
#include "lab.h"

namespace fovea::labs {

std::array<double, 4> prepare_filter(const std::array<double, 3>& g) {
  return {g[0], g[1], g[2], 0};
}

std::array<Counted, 2> two_outputs(const std::array<Counted, 4>& d,
                                   const std::array<Counted, 4>& filter) {
  return {d[0] * filter[0] + d[1] * filter[1] + d[2] * filter[2],
          d[1] * filter[0] + d[2] * filter[1] + d[3] * filter[2]};
}

}  // namespace fovea::labs
