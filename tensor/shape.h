#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fovea {

/// Sizes from the slowest axis to the fastest. Images are [batch, height, width, channels].
using Shape = std::vector<int64_t>;

/// The product of the sizes. Throws if one is not positive or the product is absurdly large.
int64_t element_count(const Shape& shape);

/// `to`, with a size of -1 worked out. Throws unless it then has as many values as `from`.
Shape reshaped(const Shape& from, const Shape& to);

/// How far apart neighbours along each axis lie in a dense tensor, in elements.
std::vector<int64_t> dense_strides(const Shape& shape);

/// Checks an axis, and counts a negative one from the end.
int resolve_axis(const Shape& shape, int axis);

std::string to_string(const Shape& shape);

}  // namespace fovea
