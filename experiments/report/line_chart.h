#pragma once

#include <string>
#include <vector>

namespace fovea {

struct Line {
  std::string name;
  std::vector<double> x;
  /// Points that are not finite are left out, and a line that has no other.
  std::vector<double> y;
};

struct LineChart {
  bool is_empty() const;

  std::string title;
  std::string x_axis;  ///< It counts, as epochs and steps do.
  std::string y_axis;
  std::vector<Line> lines;
};

/// As an SVG file's text. The chart must not be empty.
std::string to_svg(const LineChart& chart);

}  // namespace fovea
