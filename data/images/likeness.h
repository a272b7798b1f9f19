// Tells whether two pictures are one, even if it was mirrored, cropped a little or brightened.
#pragma once

#include <span>

namespace fovea {

constexpr int kLikenessSide = 32;

/// Takes each picture's brightness on a square grid of kLikenessSide, row by row. Returns the best
/// correlation, from -1 to 1, of either one with a part of the other, or with that part's mirror
/// image. A part has at least three quarters of each side.
double likeness(std::span<const float> first, std::span<const float> second);

}  // namespace fovea
