#include "experiments/bar_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "data/text.h"

namespace fovea {
namespace {

constexpr int kWidth = 960;
constexpr int kBarsLeft = 170;
constexpr int kBarsWidth = 560;
constexpr int kLine = 18;
constexpr int kTop = 96;

// Okabe and Ito's colours, which most colour-blind readers can tell apart.
constexpr std::array kColours{"#0072B2", "#E69F00", "#009E73", "#CC79A7",
                              "#56B4E9", "#D55E00", "#999999"};

std::string text_at(double x, int y, const std::string& text, std::string_view style = "") {
  return fmt::format("<text x='{:.1f}' y='{}' {}>{}</text>\n", x, y, style, markup_text(text));
}

/// 1, 2 or 5 times a power of ten, so that about five of them reach `largest`.
double tick_for(double largest) {
  const double power = std::pow(10, std::floor(std::log10(largest / 5)));
  for (const double factor : {1, 2, 5}) {
    if (6 * factor * power >= largest) return factor * power;
  }
  return 10 * power;
}

}  // namespace

std::string to_svg(const BarChart& chart) {
  double largest = 1e-9;
  for (const BarGroup& group : chart.groups) {
    for (const Bar& bar : group.bars) largest = std::max(largest, bar.value);
  }
  const double tick = tick_for(largest);
  const auto ticks = static_cast<int>(std::ceil(largest / tick));
  const double scale = kBarsWidth / (ticks * tick);

  std::map<std::string, const char*> colours;
  std::string bars;
  int y = kTop;
  for (const BarGroup& group : chart.groups) {
    bars += text_at(12, y += kLine + 6, group.title, "font-weight='bold'");
    for (const Bar& bar : group.bars) {
      const char* colour =
          colours.emplace(bar.series, kColours[colours.size() % kColours.size()]).first->second;
      bars += text_at(kBarsLeft - 8, y += kLine, bar.series, "text-anchor='end'");
      bars += fmt::format("<rect x='{}' y='{}' width='{:.1f}' height='14' fill='{}'/>\n", kBarsLeft,
                          y - 11, bar.value * scale, colour);
      bars += text_at(kBarsLeft + bar.value * scale + 6, y, bar.note);
    }
  }

  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' "
      "font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n",
      kWidth, y + kLine);
  svg += text_at(12, 24, chart.title, "font-size='16' font-weight='bold'") +
         text_at(12, 44, chart.subtitle);
  svg += text_at(kBarsLeft + kBarsWidth / 2.0, kTop - 22, chart.axis, "text-anchor='middle'");
  for (int i = 0; i <= ticks; ++i) {
    const double x = kBarsLeft + i * tick * scale;
    svg += text_at(x, kTop - 4, fmt::format("{:g}", i * tick), "text-anchor='middle'");
    svg += fmt::format("<path d='M{:.1f} {}V{}' stroke='#e4e4e4'/>\n", x, kTop, y + 6);
  }
  return svg + bars + "</svg>\n";
}

}  // namespace fovea
