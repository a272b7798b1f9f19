#pragma once

#include <string>
#include <vector>

namespace fovea {

struct RooflinePoint {
  std::string series;  ///< Points of one series have one colour.
  std::string name;    ///< Shown when the mouse is over it.
  double flops_per_byte;
  double flops_per_second;
};

struct RooflinePlot {
  std::string title;
  std::string subtitle;
  double peak_flops = 0;  ///< These two are per second.
  double peak_bytes = 0;
  std::vector<RooflinePoint> points = {};
};

/// Speed against arithmetic intensity, on logarithmic axes, as an SVG file's text.
std::string to_svg(const RooflinePlot& plot);

}  // namespace fovea
