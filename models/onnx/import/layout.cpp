#include "models/onnx/import/layout.h"

#include <algorithm>
#include <numeric>

#include "kernels/copy/copy.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

/// Axes of a reshape's input, and those of its result that hold the same values.
struct AxisGroup {
  std::vector<int> from;
  std::vector<int> to;
};

/// Axes of size 1 are in no group, but for the batch: it must be treated alike at every size.
std::vector<AxisGroup> matching_axes(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  const bool keeps_batch = !from.empty() && !to.empty() && from[0] == to[0];
  if (keeps_batch) groups.push_back({{0}, {0}});
  int in = keeps_batch ? 1 : 0;
  int out = in;
  int64_t taken = 1;
  int64_t given = 1;
  for (; in < std::ssize(from); ++in) {
    if (from[in] == 1) continue;
    if (taken == given) groups.emplace_back();
    groups.back().from.push_back(in);
    for (taken *= from[in]; given < taken; given *= to[out++]) {
      if (to[out] > 1) groups.back().to.push_back(out);
    }
  }
  return groups;
}

/// Places that keep these axes in this order. The others, which have size 1, go where an image
/// would have them, if that is possible.
Places places_keeping(std::vector<int> order, size_t rank) {
  Places image = with_last(4, 1);
  if (rank == 4 && std::ranges::is_sorted(order, {}, [&](int axis) { return image[axis]; }))
    return image;
  for (int axis = 0; axis < static_cast<int>(rank); ++axis) {
    if (std::ranges::count(order, axis) == 0)
      order.insert(std::ranges::find_if(order, [&](int other) { return other > axis; }), axis);
  }
  return kernels::inverse_order(order);
}

Shape placed(const Shape& shape, const Places& places) {
  return kernels::permuted_shape(shape, kernels::inverse_order(places));
}

}  // namespace

Places in_order(size_t rank) {
  Places places(rank);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

Places with_last(size_t rank, size_t axis) {
  if (axis >= rank) fail("a value of {} axes has no axis {}", rank, axis);
  Places places = in_order(rank);
  const auto moved = places.begin() + static_cast<ptrdiff_t>(axis);
  std::rotate(moved, places.end() - 1, places.end());
  return places;
}

Shape Laid::shape() const { return kernels::permuted_shape(tensor.shape(), places); }

size_t Laid::resolve(int64_t axis) const { return resolve_axis(shape(), static_cast<int>(axis)); }

Variable Laid::as(const Places& wanted) const {
  if (!tensor) fail("an input is missing or has no values");
  const Shape sizes = shape();
  if (wanted.size() != rank())
    fail("it needs an input of {} axes, not {}", wanted.size(), to_string(sizes));
  if (wanted == places) return tensor;
  std::vector<int> order;
  std::vector<int> long_axes;
  for (const int axis : kernels::inverse_order(wanted)) {
    order.push_back(places[axis]);
    if (axis == 0 || sizes[axis] > 1) long_axes.push_back(places[axis]);
  }
  if (!std::ranges::is_sorted(long_axes)) return permute(tensor, order);
  return placed(sizes, wanted) == tensor.shape() ? tensor : reshape(tensor, placed(sizes, wanted));
}

Laid Laid::transposed(const Shape& order) const {
  const Shape moved =
      kernels::permuted_shape({places.begin(), places.end()}, {order.begin(), order.end()});
  return {tensor, {moved.begin(), moved.end()}};
}

Laid Laid::reshaped(const Shape& target) const {
  const Shape from = shape();
  const Shape to = fovea::reshaped(from, target);
  if (from == to && from.size() < 2) return *this;
  std::vector<AxisGroup> groups = matching_axes(from, to);
  std::ranges::sort(groups, {}, [&](const AxisGroup& group) { return places[group.from.front()]; });
  std::vector<int> before;
  std::vector<int> after;
  for (const AxisGroup& group : groups) {
    before.insert(before.end(), group.from.begin(), group.from.end());
    after.insert(after.end(), group.to.begin(), group.to.end());
  }
  const bool is_ready = std::ranges::is_sorted(before, {}, [&](int axis) { return places[axis]; });
  const Variable ready = is_ready ? tensor : as(places_keeping(before, rank()));
  const Places result = places_keeping(after, to.size());
  const Shape sizes = placed(to, result);
  return {sizes == ready.shape() ? ready : reshape(ready, sizes), result};
}

Laid Laid::with_rank(size_t wanted) const {
  if (wanted <= rank()) return *this;
  Shape sizes = shape();
  sizes.insert(sizes.begin(), wanted - rank(), 1);
  return reshaped(sizes);
}

Places Laid::without(const std::vector<int>& removed) const {
  Places left;
  for (const int place : places) {
    const auto earlier = std::ranges::count_if(removed, [&](int gone) { return gone < place; });
    if (std::ranges::count(removed, place) == 0) left.push_back(place - static_cast<int>(earlier));
  }
  return left;
}

}  // namespace fovea::onnx
