// What the charts share.
#pragma once

#include <string>
#include <string_view>

namespace fovea::svg {

/// The opening tag and a white ground. The caller closes it.
std::string opening(int width, int height);

std::string text_at(double x, double y, const std::string& text, std::string_view style = "");

/// One of Okabe and Ito's, which most colour-blind readers can tell apart.
const char* colour(size_t index);

/// 1, 2 or 5 times a power of ten, so that about five of them cover `range`.
double tick_for(double range);

}  // namespace fovea::svg
