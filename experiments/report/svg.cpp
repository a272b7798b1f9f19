#include "experiments/report/svg.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "data/support/text.h"

namespace fovea::svg {

std::string opening(int width, int height) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n",
      width, height);
}

std::string text_at(double x, double y, const std::string& text, std::string_view style) {
  return fmt::format("<text x='{:.1f}' y='{:g}' {}>{}</text>\n", x, std::round(y), style,
                     markup_text(text));
}

const char* colour(size_t index) {
  constexpr std::array kColours{"#0072B2", "#E69F00", "#009E73", "#CC79A7",
                                "#56B4E9", "#D55E00", "#999999"};
  return kColours[index % kColours.size()];
}

double tick_for(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 5)));
  for (const double factor : {1, 2, 5}) {
    if (6 * factor * power >= range) return factor * power;
  }
  return 10 * power;
}

}  // namespace fovea::svg
