#include <fribidi.h>

#include <vector>

#include "data/images/lettering.h"

namespace fovea {

std::u32string in_visual_order(std::u32string text) {
  const std::vector<FriBidiChar> logical(text.begin(), text.end());
  std::vector<FriBidiChar> visual(text.size() + 1);
  FriBidiParType direction = FRIBIDI_PAR_ON;
  if (fribidi_log2vis(logical.data(), static_cast<FriBidiStrIndex>(logical.size()), &direction,
                      visual.data(), nullptr, nullptr, nullptr) == 0)
    return text;
  text.assign(visual.begin(), visual.end() - 1);
  std::erase(text, FRIBIDI_CHAR_FILL);  // It stands where two letters became one.
  return text;
}

}  // namespace fovea
