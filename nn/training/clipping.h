#pragma once

#include "autograd/variable.h"

namespace fovea {

/// If the gradients, taken as one vector, have an L2 norm over `max_norm`, scales them down to it.
/// They may carry a `loss_scale`. Nothing is read back, so a step that clips can be replayed.
void clip_gradients(const Variables& parameters, float max_norm, const Tensor& loss_scale = {});

}  // namespace fovea
