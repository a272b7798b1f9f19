#include "experiments/report/bar_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "experiments/report/svg.h"

namespace fovea {
namespace {

using svg::text_at;

constexpr int kWidth = 1080;
constexpr int kBarsLeft = 170;
constexpr int kBarsWidth = 560;
constexpr int kLine = 18;
constexpr int kTop = 96;

}  // namespace

std::string to_svg(const BarChart& chart) {
  double largest = 1e-9;
  for (const BarGroup& group : chart.groups) {
    for (const Bar& bar : group.bars) largest = std::max(largest, bar.value + bar.spread / 2);
  }
  const double tick = svg::tick_for(largest);
  const auto ticks = static_cast<int>(std::ceil(largest / tick));
  const double scale = kBarsWidth / (ticks * tick);

  std::map<std::string, const char*> colours;
  std::string bars;
  int y = kTop;
  for (const BarGroup& group : chart.groups) {
    bars += text_at(12, y += kLine + 6, group.title, "font-weight='bold'");
    for (const Bar& bar : group.bars) {
      const char* colour = colours.emplace(bar.series, svg::colour(colours.size())).first->second;
      bars += text_at(kBarsLeft - 8, y += kLine, bar.series, "text-anchor='end'");
      bars += fmt::format("<rect x='{}' y='{}' width='{:.1f}' height='14' fill='{}'/>\n", kBarsLeft,
                          y - 11, bar.value * scale, colour);
      const double end = kBarsLeft + (bar.value + bar.spread / 2) * scale;
      if (bar.spread > 0) {
        bars += fmt::format("<path d='M{:.1f} {}v8m0 -4H{:.1f}m0 -4v8' stroke='black'/>\n",
                            std::max<double>(kBarsLeft, end - bar.spread * scale), y - 8, end);
      }
      bars += text_at(end + 6, y, bar.note);
    }
  }

  std::string text = svg::opening(kWidth, y + kLine);
  text += text_at(12, 24, chart.title, "font-size='16' font-weight='bold'") +
          text_at(12, 44, chart.subtitle);
  text += text_at(kBarsLeft + kBarsWidth / 2.0, kTop - 22, chart.axis, "text-anchor='middle'");
  for (int i = 0; i <= ticks; ++i) {
    const double x = kBarsLeft + i * tick * scale;
    text += text_at(x, kTop - 4, fmt::format("{:g}", i * tick), "text-anchor='middle'");
    text += fmt::format("<path d='M{:.1f} {}V{}' stroke='#e4e4e4'/>\n", x, kTop, y + 6);
  }
  return text + bars + "</svg>\n";
}

}  // namespace fovea
