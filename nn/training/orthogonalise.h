#pragma once

#include "tensor/tensor.h"

namespace fovea {

/// The nearest thing to `filters`, as a matrix with a row for each, whose singular values are all
/// about `size`.
Tensor orthogonalised(const Tensor& filters, int rounds, float size);

}  // namespace fovea
