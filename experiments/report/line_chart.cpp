#include "experiments/report/line_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/support/text.h"
#include "experiments/report/svg.h"

namespace fovea {
namespace {

using svg::text_at;

constexpr int kChartWidth = 420;
constexpr int kLeft = 64;
constexpr int kRight = kChartWidth - 24;
constexpr int kChartTop = 34;
constexpr int kBottom = 234;
constexpr int kLegendTop = kBottom + 58;
constexpr int kLegendLine = 18;
constexpr size_t kMostDots = 40;
constexpr size_t kMostPoints = 1000;

/// Round numbers that cover some values, and where they lie in the picture.
struct Axis {
  Axis(const std::vector<double>& values, double least_tick, int from, int to)
      : from(from), to(to) {
    const auto [low, high] = std::ranges::minmax(values);
    const double range = std::max({high - low, 1e-3 * std::abs(high), 1e-12});
    tick = std::max(least_tick, svg::tick_for(range));
    first = std::floor(low / tick);
    ticks = std::max(1, static_cast<int>(std::ceil(high / tick) - first));
  }

  double value(int index) const { return (first + index) * tick; }
  double place(double value) const { return from + (value / tick - first) / ticks * (to - from); }

  int from;
  int to;
  double tick;
  double first;  ///< In ticks.
  int ticks;
};

std::vector<Line> finite_lines(const LineChart& chart) {
  std::vector<Line> lines;
  for (const Line& line : chart.lines) {
    Line finite{line.name, {}, {}, line.is_scatter};
    const size_t stride = line.y.size() / kMostPoints + 1;  // More would not show.
    for (size_t i = 0; i < line.y.size(); ++i) {
      if (!std::isfinite(line.y[i]) || (i % stride != 0 && i + 1 < line.y.size())) continue;
      finite.x.push_back(chart.x_scale == Scale::Logarithmic ? std::log10(line.x[i]) : line.x[i]);
      finite.y.push_back(line.y[i]);
    }
    if (!finite.y.empty()) lines.push_back(finite);
  }
  return lines;
}

std::vector<double> all_of(const std::vector<Line>& lines, std::vector<double> Line::* values) {
  std::vector<double> all;
  for (const Line& line : lines)
    all.insert(all.end(), (line.*values).begin(), (line.*values).end());
  return all;
}

std::string x_label(double value, Scale scale) {
  if (scale == Scale::Counts) return fmt::format("{:.0f}", value);
  return fmt::format("{:g}", scale == Scale::Logarithmic ? std::pow(10, value) : value);
}

std::string draw_axes(const LineChart& chart, const Axis& x, const Axis& y) {
  std::string text;
  for (int i = 0; i <= x.ticks; ++i) {
    const double at = x.place(x.value(i));
    text += fmt::format("<path d='M{:.1f} {}V{}' stroke='#e4e4e4'/>\n", at, kChartTop, kBottom);
    text += text_at(at, kBottom + 16, x_label(x.value(i), chart.x_scale), "text-anchor='middle'");
  }
  for (int i = 0; i <= y.ticks; ++i) {
    const double at = y.place(y.value(i));
    text += fmt::format("<path d='M{} {:.1f}H{}' stroke='#e4e4e4'/>\n", kLeft, at, kRight);
    text += text_at(kLeft - 6, at + 4, fmt::format("{:g}", y.value(i)), "text-anchor='end'");
  }
  text += text_at((kLeft + kRight) / 2.0, kBottom + 34, chart.x_axis, "text-anchor='middle'");
  return text + text_at(-(kChartTop + kBottom) / 2.0, 12, chart.y_axis,
                        "text-anchor='middle' transform='rotate(-90)'");
}

std::string draw_line(const Line& line, const char* colour, const Axis& x, const Axis& y) {
  std::string points;
  std::string dots;
  for (size_t i = 0; i < line.y.size(); ++i) {
    points += fmt::format("{:.1f},{:.1f} ", x.place(line.x[i]), y.place(line.y[i]));
    if (line.is_scatter || line.y.size() <= kMostDots) {
      dots += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='2' fill='{}'/>", x.place(line.x[i]),
                          y.place(line.y[i]), colour);
    }
  }
  if (line.is_scatter) return fmt::format("<g opacity='0.6'>{}</g>\n", dots);
  return fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='1.6'/>{}\n",
                     points, colour, dots);
}

std::string draw_legend_entry(const std::string& name, size_t index) {
  const int left = index % 2 == 0 ? 12 : kChartWidth / 2;
  const int base = kLegendTop + static_cast<int>(index / 2) * kLegendLine;
  return fmt::format("<path d='M{} {}h18' stroke='{}' stroke-width='3'/>\n", left, base - 4,
                     svg::colour(index)) +
         text_at(left + 24, base, name);
}

}  // namespace

bool LineChart::is_empty() const { return finite_lines(*this).empty(); }

std::string to_svg(const LineChart& chart) {
  const std::vector<Line> lines = finite_lines(chart);
  const Axis x(all_of(lines, &Line::x), /*least_tick=*/chart.x_scale == Scale::Linear ? 0 : 1,
               kLeft, kRight);
  const Axis y(all_of(lines, &Line::y), /*least_tick=*/0, kBottom, kChartTop);
  std::string text = svg::opening(
      kChartWidth, kLegendTop + static_cast<int>(lines.size() - 1) / 2 * kLegendLine + 10);
  text += fmt::format("<title>{}</title>\n", markup_text(chart.title));
  text += text_at(2, 18, chart.title, "font-size='14' font-weight='bold'") + draw_axes(chart, x, y);
  for (size_t i = 0; i < lines.size(); ++i)
    text += draw_line(lines[i], svg::colour(i), x, y) + draw_legend_entry(lines[i].name, i);
  return text + "</svg>\n";
}

}  // namespace fovea
