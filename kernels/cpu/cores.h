#pragma once

#include <optional>
#include "tensor/support/files.h"

namespace fovea::kernels {

/// The least CPU quota of this process's control group and those above it, in cores. `root` is
/// where proc and sys are.
std::optional<double> cpu_quota(const Path& root = "/");

/// A '1' for each core that this process may run on, and a '0' for the others.
std::string affinity_mask();

/// The cores in the affinity mask, or fewer if a quota would not keep them busy.
int usable_cores();

}  // namespace fovea::kernels
