#pragma once

#include "tensor/tensor.h"

namespace fovea {

/// The nearest thing to `filters`, as a matrix with a row for each, whose singular values are all
/// about equal. They are sqrt(outputs / inputs), so that every layer's results change alike, times
/// a constant that lets Muon share Adam's rate.
Tensor muon_direction(const Tensor& filters);

}  // namespace fovea
