// Text as a picture, in a TrueType font of the system's.
#pragma once

#include <string>

#include "data/image.h"

namespace fovea {

/// One line of UTF-8 text, `height` pixels high, as one channel that is 255 under the ink. A letter
/// that no font has shows as a box. With no font at all, it warns once and gives a blank.
Image lettering(const std::string& text, int64_t height);

/// The characters from left to right, as they are shown: Hebrew and Arabic are reversed, and Arabic
/// letters take the forms that join them.
std::u32string in_visual_order(std::u32string text);

}  // namespace fovea
