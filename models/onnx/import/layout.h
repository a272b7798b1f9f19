// ONNX's images have their channels first, and Fovea's have them last. So an imported value keeps
// note of where each of ONNX's axes really lies. A Transpose then only changes that note, and
// values move only where an op needs an order that they do not have.
#pragma once

#include <vector>

#include "autograd/ops.h"

namespace fovea::onnx {

/// For each of ONNX's axes, the axis of Fovea's tensor that it is.
using Places = std::vector<int>;

Places in_order(size_t rank);
/// In order, but with one axis moved to the end. For axis 1 of an image, that is Fovea's layout.
Places with_last(size_t rank, size_t axis);

struct Laid {
  Laid() = default;
  explicit Laid(const Variable& tensor) : Laid(tensor, in_order(tensor.shape().size())) {}
  Laid(Variable tensor, Places places) : tensor(std::move(tensor)), places(std::move(places)) {}

  size_t rank() const { return places.size(); }
  /// As ONNX sees it.
  Shape shape() const;
  /// These check one of ONNX's axes, which may count from the end.
  size_t resolve(int64_t axis) const;
  int place_of(int64_t axis) const { return places[resolve(axis)]; }

  /// The tensor, with its axes in those places.
  Variable as(const Places& wanted) const;
  Laid transposed(const Shape& order) const;
  /// It moves no values, unless axes that lie apart or out of order are merged.
  Laid reshaped(const Shape& target) const;
  /// With leading axes of size 1, as broadcasting adds them.
  Laid with_rank(size_t wanted) const;
  /// The places of what is left after an op has removed some axes of the tensor.
  Places without(const std::vector<int>& removed) const;

  Variable tensor;  ///< Empty for a constant with no values, or an input that is absent.
  Places places;
};

}  // namespace fovea::onnx
