// A strided copy: the one kernel behind permute, slice, concatenate, broadcast, fill and cast.
#pragma once

#include "kernels/runtime/strided.h"

namespace fovea::kernels {

/// to[start.second + second] = scale * from[start.first + first], for each step of the walk.
/// With no `from`, it writes `scale` itself. Elements that the walk misses keep their values.
struct Copy {
  static constexpr const char* kName = "copy";

  StridedWalk walk;
  Offsets start;
  double scale = 1;
  Tensor from;
  Output to;

  Operands operands() { return {{&from}, {&to.tensor}, {}, {&from, &to.tensor}}; }
  void reference() const;
  static Copy example(Example& draw);
};

/// Runs on the device, unlike Tensor::full, which uploads.
void fill(const Tensor& tensor, double value);

/// Stretches `from` to the shape of `to`.
void broadcast(const Tensor& from, const Output& to, double scale = 1);

/// Axis i of the result is axis order[i] of `from`.
Shape permuted_shape(const Shape& shape, const std::vector<int>& order);
void permute(const Tensor& from, const std::vector<int>& order, const Output& to);
Tensor permute(const Tensor& from, const std::vector<int>& order);
std::vector<int> inverse_order(const std::vector<int>& order);

/// Copies `length` entries of one axis between tensors whose other axes match.
void copy_along(int axis, int64_t length, const Tensor& from, int64_t from_start, const Output& to,
                int64_t to_start);

}  // namespace fovea::kernels
