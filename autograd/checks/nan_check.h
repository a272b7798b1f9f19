#pragma once

#include "autograd/node.h"

namespace fovea {

/// While it is, no op may leave its result for a later one to compute.
bool is_checking_for_nan();

/// While it is on, the first op whose result or gradient holds a NaN throws an Error that names the
/// op and its layer. It reads every tensor back, so it is slow, and switches replay off.
void set_nan_check(bool enabled);

// For the engine. They do nothing while the check is off.
void check_result(std::string_view op, const std::vector<Variable>& inputs, const Tensor& value);
void check_gradients(const Node& node);

}  // namespace fovea
