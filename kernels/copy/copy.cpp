#include "kernels/copy/copy.h"

#include <fmt/ranges.h>

#include <numeric>

#include "kernels/dispatch.h"
#include "kernels/example.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

std::vector<int> identity_order(size_t rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Copy broadcast_call(const Tensor& from, const Output& to, double scale) {
  const Shape& shape = to.tensor.shape();
  return {StridedWalk::over(shape, broadcast_strides(from.shape(), shape), dense_strides(shape)),
          {},
          scale,
          from,
          to};
}

Copy permute_call(const Tensor& from, const std::vector<int>& order, const Output& to) {
  const Shape& shape = to.tensor.shape();
  const std::vector<int64_t> strides = permuted_shape(dense_strides(from.shape()), order);
  return {StridedWalk::over(shape, strides, dense_strides(shape)), {}, 1, from, to};
}

Copy along_call(int axis, int64_t length, const Tensor& from, int64_t from_start, const Output& to,
                int64_t to_start) {
  Shape shape = from.shape();
  shape[axis] = length;
  const std::vector<int64_t> from_strides = dense_strides(from.shape());
  const std::vector<int64_t> to_strides = dense_strides(to.tensor.shape());
  return {StridedWalk::over(shape, from_strides, to_strides),
          {from_start * from_strides[axis], to_start * to_strides[axis]},
          1,
          from,
          to};
}

}  // namespace

void fill(const Tensor& tensor, double value) { run(broadcast_call({}, {tensor}, value)); }

void broadcast(const Tensor& from, const Output& to, double scale) {
  run(broadcast_call(from, to, scale));
}

Shape permuted_shape(const Shape& shape, const std::vector<int>& order) {
  if (!std::ranges::is_permutation(order, identity_order(shape.size()))) {
    fail("permute: [{}] is not an order of the axes of {}", fmt::join(order, ", "),
         to_string(shape));
  }
  Shape permuted;
  for (const int axis : order) permuted.push_back(shape[axis]);
  return permuted;
}

void permute(const Tensor& from, const std::vector<int>& order, const Output& to) {
  run(permute_call(from, order, to));
}

Tensor permute(const Tensor& from, const std::vector<int>& order) {
  Tensor to = from.new_empty(permuted_shape(from.shape(), order));
  permute(from, order, {to});
  return to;
}

std::vector<int> inverse_order(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

void copy_along(int axis, int64_t length, const Tensor& from, int64_t from_start, const Output& to,
                int64_t to_start) {
  run(along_call(axis, length, from, from_start, to, to_start));
}

void Copy::reference() const {
  const auto* source = from.data<double>();
  const OutputView<double> out(to);
  for (int64_t i = 0; i < walk.count; ++i) {
    const Offsets at = walk.offsets(i);
    out.store(start.second + at.second, from ? scale * source[start.first + at.first] : scale);
  }
}

Copy Copy::example(Example& draw) {
  enum class Use : uint8_t { Fill, Broadcast, Permute, Along };
  Shape shape{draw.size(4), draw.size(17),
              draw.last_axis(draw.number() % 5 == 4 ? 1500 : draw.size(70))};
  const auto axis = static_cast<int>(draw.integer(0, 2));
  const Use use = draw.in_turn<Use>(4);
  if (use == Use::Fill) return broadcast_call({}, draw.output(shape), 2.5);
  if (use == Use::Broadcast) {
    const Output to = draw.output(shape);
    shape[axis] = 1;
    return broadcast_call(draw.input(shape), to, -0.5);
  }
  const Tensor from = draw.input(shape);
  if (use == Use::Permute) {
    std::vector<int> order = identity_order(3);
    draw.shuffle(order);
    return permute_call(from, order, draw.output(permuted_shape(shape, order)));
  }
  const int64_t length = draw.integer(1, shape[axis]);
  shape[axis] = length + 2;
  return along_call(axis, length, from, from.dim(axis) - length, draw.output(shape), 1);
}

}  // namespace fovea::kernels
