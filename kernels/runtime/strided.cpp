#include "kernels/runtime/strided.h"

#include "tensor/error.h"

namespace fovea::kernels {

StridedWalk StridedWalk::over(const Shape& shape, const std::vector<int64_t>& first_strides,
                              const std::vector<int64_t>& second_strides) {
  StridedWalk walk{.count = element_count(shape)};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = shape[axis];
    if (size == 1) continue;
    const Offsets stride{first_strides[axis], second_strides[axis]};
    const bool continues = walk.rank > 0 && walk.last_stride().first == stride.first * size &&
                           walk.last_stride().second == stride.second * size;
    if (!continues) {
      if (walk.rank == kMaxRank) fail("shape {} has too many axes", to_string(shape));
      walk.sizes[walk.rank++] = 1;
    }
    walk.sizes[walk.rank - 1] *= size;
    walk.strides[walk.rank - 1] = stride;
  }
  if (walk.rank == 0) walk.sizes[walk.rank++] = 1;
  return walk;
}

bool StridedWalk::moves_in_packs(int64_t width) const {
  for (const auto side : {&Offsets::first, &Offsets::second}) {
    if (last_stride().*side == 0) continue;
    const auto is_aligned = [&](const Offsets& stride) { return stride.*side % width == 0; };
    if (last_stride().*side != 1 || !std::all_of(strides, strides + rank - 1, is_aligned))
      return false;
  }
  return sizes[rank - 1] % width == 0;
}

Shape broadcast_shape(std::string_view op, const Shape& a, const Shape& b) {
  Shape result = a.size() > b.size() ? a : b;
  for (size_t from_end = 1; from_end <= std::min(a.size(), b.size()); ++from_end) {
    const int64_t size_a = a[a.size() - from_end];
    const int64_t size_b = b[b.size() - from_end];
    if (size_a != size_b && size_a != 1 && size_b != 1) {
      fail("{}: shapes {} and {} do not match", op, to_string(a), to_string(b));
    }
    result[result.size() - from_end] = std::max(size_a, size_b);
  }
  return result;
}

std::vector<int64_t> broadcast_strides(const Shape& shape, const Shape& target) {
  std::vector<int64_t> strides = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), target.size() - shape.size(), 0);
  return strides;
}

}  // namespace fovea::kernels
