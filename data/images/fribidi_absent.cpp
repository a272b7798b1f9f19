#include "data/images/lettering.h"

namespace fovea {

std::u32string in_visual_order(std::u32string text) { return text; }

}  // namespace fovea
