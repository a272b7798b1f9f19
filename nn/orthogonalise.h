#pragma once

#include "tensor/tensor.h"

namespace fovea {

/// The nearest thing to `filters`, as a matrix with a row for each, whose singular values are all
/// about equal. Its values have a root mean square of about 0.2, as Adam's updates do.
Tensor muon_direction(const Tensor& filters);

}  // namespace fovea
