#include "nn/layers.h"

namespace fovea {

Variable Sequential::run_first(size_t count, const Variable& x) const {
  Variable y = x;
  for (size_t i = 0; i < count; ++i) {
    auto* conv = dynamic_cast<Conv2d*>(&part(i));
    auto* norm = i + 1 < count ? dynamic_cast<BatchNorm*>(&part(i + 1)) : nullptr;
    if (conv != nullptr && norm != nullptr) {
      y = norm->after(*conv, y);
      ++i;
    } else {
      y = part(i)(y);
    }
  }
  return y;
}

}  // namespace fovea
