#pragma once

#include "kernels/lab/inspection.h"

namespace fovea {

/// For each named kernel, one warp's access to global memory and one to shared memory, from the
/// lines that waste the most. The result is an SVG file's text.
std::string draw_warps(const std::string& title,
                       const std::vector<std::pair<std::string, kernels::Inspection>>& kernels);

}  // namespace fovea
