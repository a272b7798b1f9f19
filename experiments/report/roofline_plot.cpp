#include "experiments/report/roofline_plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/support/text.h"
#include "experiments/report/svg.h"

namespace fovea {
namespace {

/// From whole powers of ten to pixels.
struct Decades {
  void include(double value) {
    low = std::min(low, static_cast<int>(std::floor(std::log10(value))));
    high = std::max(high, static_cast<int>(std::floor(std::log10(value))) + 1);
  }
  double operator()(double value) const {
    return first + (last - first) * (std::log10(value) - low) / (high - low);
  }

  double first;
  double last;
  int low = 99;
  int high = -99;
};

std::string draw_decades(const Decades& x, const Decades& y) {
  std::string text;
  for (int power = x.low; power <= x.high; ++power) {
    const double value = std::pow(10, power);
    text += fmt::format("<path d='M{:.1f} {}V{}' stroke='#e4e4e4'/>\n", x(value), y.first, y.last);
    text +=
        svg::text_at(x(value), y.first + 18, fmt::format("{:g}", value), "text-anchor='middle'");
  }
  for (int power = y.low; power <= y.high; ++power) {
    const double value = std::pow(10, power);
    text += fmt::format("<path d='M{} {:.1f}H{}' stroke='#e4e4e4'/>\n", x.first, y(value), x.last);
    text += svg::text_at(x.first - 8, y(value) + 4, fmt::format("{:g}", value / 1e9),
                         "text-anchor='end'");
  }
  return text +
         svg::text_at((x.first + x.last) / 2, y.first + 40, "FLOPs for each byte",
                      "text-anchor='middle'") +
         svg::text_at(12, y.last - 14, "GFLOP/s");
}

}  // namespace

std::string to_svg(const RooflinePlot& plot) {
  const double ridge = plot.peak_flops / plot.peak_bytes;
  Decades x{72, 660};
  Decades y{470, 84};
  x.include(ridge / 2);
  x.include(ridge * 2);
  for (const RooflinePoint& point : plot.points) x.include(point.flops_per_byte);
  const double least = std::pow(10, x.low);
  y.include(plot.peak_flops);
  y.include(least * plot.peak_bytes);
  for (const RooflinePoint& point : plot.points) y.include(point.flops_per_second);

  std::string text = svg::opening(840, 524) +
                     svg::text_at(12, 24, plot.title, "font-size='16' font-weight='bold'") +
                     svg::text_at(12, 44, plot.subtitle) + draw_decades(x, y);
  text += fmt::format(
      "<path d='M{} {:.1f}L{:.1f} {:.1f}H{}' fill='none' stroke='black' stroke-width='2'/>\n",
      x.first, y(least * plot.peak_bytes), x(ridge), y(plot.peak_flops), x.last);
  std::vector<std::string> series;
  for (const RooflinePoint& point : plot.points) {
    const size_t index = std::ranges::find(series, point.series) - series.begin();
    if (index == series.size()) {
      series.push_back(point.series);
      const double top = y.last + 20 * static_cast<double>(index);
      text += fmt::format("<circle cx='{}' cy='{}' r='5' fill='{}'/>\n", x.last + 24, top,
                          svg::colour(index)) +
              svg::text_at(x.last + 36, top + 4, point.series);
    }
    text += fmt::format(
        "<circle cx='{:.1f}' cy='{:.1f}' r='4' fill='{}' "
        "opacity='0.8'><title>{}</title></circle>\n",
        x(point.flops_per_byte), y(point.flops_per_second), svg::colour(index),
        markup_text(point.name));
  }
  return text + "</svg>\n";
}

}  // namespace fovea
