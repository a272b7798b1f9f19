// What the answers are compared with.
#include "autograd/ops.h"
#include "lab.h"

namespace fovea::labs {

Variable hypotenuse(const Variable& a, const Variable& b) { return sqrt(square(a) + square(b)); }

}  // namespace fovea::labs
