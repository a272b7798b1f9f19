#include "tensor/shape.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "tensor/error.h"

namespace fovea {

int64_t element_count(const Shape& shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 40;  // 4 TiB of floats.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 1) fail("shape {} has a size below 1", to_string(shape));
    if (size > kMaxElements / count)
      fail("shape {} is too large: the limit is 2^40 values", to_string(shape));
    count *= size;
  }
  return count;
}

Shape reshaped(const Shape& from, const Shape& to) {
  const int64_t count = element_count(from);
  Shape result = to;
  if (const auto open = std::ranges::find(result, -1); open != result.end()) {
    *open = 1;
    *open = std::max<int64_t>(1, count / element_count(result));
  }
  if (element_count(result) != count)
    fail("reshape: {} does not fit {}", to_string(from), to_string(to));
  return result;
}

std::vector<int64_t> dense_strides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

int resolve_axis(const Shape& shape, int axis) {
  const int rank = static_cast<int>(shape.size());
  if (axis < -rank || axis >= rank) fail("shape {} has no axis {}", to_string(shape), axis);
  return axis < 0 ? axis + rank : axis;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace fovea
