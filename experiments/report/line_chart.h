#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fovea {

struct Line {
  std::string name;
  std::vector<double> x;
  /// Points that are not finite are left out, and a line that has no other.
  std::vector<double> y;
  bool is_scatter = false;  ///< Its points are not joined.
};

enum class Scale : uint8_t { Counts, Linear, Logarithmic };

struct LineChart {
  bool is_empty() const;

  std::string title;
  std::string x_axis;
  std::string y_axis;
  std::vector<Line> lines;
  Scale x_scale = Scale::Counts;
};

/// As an SVG file's text. The chart must not be empty.
std::string to_svg(const LineChart& chart);

}  // namespace fovea
