#pragma once

#include "autograd/variable.h"

namespace fovea::labs {

Variable hypotenuse(const Variable& a, const Variable& b);

}  // namespace fovea::labs
