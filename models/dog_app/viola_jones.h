// Viola and Jones, "Rapid Object Detection using a Boosted Cascade of Simple Features".
//
// A small window slides over the picture at every scale. Most windows fail the cascade's first
// stages after a few features, and an integral image makes each feature a dozen look-ups.
#pragma once

#include "models/dog_app/cascade.h"

namespace fovea {

struct DetectorOptions {
  double scale_step = 1.1;
  /// A real face is found by many nearby windows. It needs this many besides its own.
  int neighbours = 3;
  /// Larger pictures are shrunk to this many pixels first, which bounds the time.
  int64_t most_pixels = 1'000'000;
};

/// Boxes in the picture's own pixels, largest first.
std::vector<Box> detect(const Cascade& cascade, const Image& image,
                        const DetectorOptions& options = {});

/// Averages each cluster of similar boxes, and drops small clusters and those inside stronger ones.
std::vector<Box> merge_neighbours(const std::vector<Box>& boxes, int neighbours);

}  // namespace fovea
