// The solution to lab 5.
#include "lab.h"

namespace fovea::labs {

std::array<double, 4> prepare_filter(const std::array<double, 3>& g) {
  return {g[0], (g[0] + g[1] + g[2]) / 2, (g[0] - g[1] + g[2]) / 2, g[2]};
}

std::array<Counted, 2> two_outputs(const std::array<Counted, 4>& d,
                                   const std::array<Counted, 4>& filter) {
  const Counted first = (d[0] - d[2]) * filter[0];
  const Counted even = (d[1] + d[2]) * filter[1];
  const Counted odd = (d[2] - d[1]) * filter[2];
  const Counted last = (d[1] - d[3]) * filter[3];
  return {first + even + odd, even - odd - last};
}

}  // namespace fovea::labs
