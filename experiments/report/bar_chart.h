#pragma once

#include <string>
#include <vector>

namespace fovea {

struct Bar {
  std::string series;  ///< Bars of one series have one colour.
  double value;
  std::string note;   ///< Written after the bar.
  double spread = 0;  ///< The length of a whisker around its end.
};

struct BarGroup {
  std::string title;
  std::vector<Bar> bars;
};

struct BarChart {
  std::string title;
  std::string subtitle;
  std::string axis;
  std::vector<BarGroup> groups;
};

/// Horizontal bars on one scale, as an SVG file's text.
std::string to_svg(const BarChart& chart);

}  // namespace fovea
