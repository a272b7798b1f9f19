#pragma once

#include <functional>

#include "tensor/device.h"

namespace fovea {

/// Calls both functions. If they are being recorded, a GPU may run their work at the same time,
/// which helps where neither fills it. So neither may write to a tensor that the other uses.
void side_by_side(Device device, const std::function<void()>& first,
                  const std::function<void()>& second);

}  // namespace fovea
