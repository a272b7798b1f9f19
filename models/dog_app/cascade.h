// A cascade of boosted Haar features, as OpenCV's XML files hold it.
#pragma once

#include <array>
#include <vector>

#include "data/resize.h"

namespace fovea {

struct Cascade {
  struct WeightedBox {
    Box box{};
    float weight = 0;
  };

  /// A feature is a weighted sum of the pixels in two or three boxes of the window. A stump votes
  /// by which side of a threshold its feature falls on.
  struct Stump {
    std::array<WeightedBox, 3> feature;
    float threshold;
    float vote_below;
    float vote_above;
  };

  /// A window goes on to the next stage if its votes add up to the threshold.
  struct Stage {
    std::vector<Stump> stumps;
    float threshold;
  };

  Size2 window = 0;
  std::vector<Stage> stages;
};

/// Throws for a cascade of another kind: with trees, tilted boxes or LBP features.
Cascade load_cascade(const Path& file);

/// haarcascade_frontalface_alt.xml, in Fovea's cache or where OpenCV's packages put it.
Path find_face_cascade();

/// Copies that file into the cache, for machines without the package, and returns the copy.
Path fetch_face_cascade();

}  // namespace fovea
