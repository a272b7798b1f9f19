// What a model needs to know of its training pictures before it is built.
#pragma once

#include "data/dataset.h"
#include "kernels/window.h"

namespace fovea {

struct ImageSurvey {
  /// 1 if every picture is grey, and as many as most have if they are bands.
  int64_t channels = 3;
  /// For Preprocessing. It is empty unless half of the pictures or more are deep.
  std::vector<ValueRange> value_ranges = {};
};

/// Files that cannot be read play no part, in this or the next.
ImageSurvey survey_images(const Samples& samples);

/// The size that all the images share, if they do and neither side is over `largest`.
std::optional<Size2> common_size(const Samples& samples, int64_t largest);

}  // namespace fovea
