// What `fovea cuda --inspect` shows: each kernel's cost, line by line.
#pragma once

#include <nlohmann/json.hpp>

#include "kernels/toolkit/findings.h"
#include "tensor/support/files.h"

namespace fovea::cuda {

using Kernels = std::vector<toolkit::KernelRecord>;

/// With `inspect`, it has the counts, the estimate and the `lines` too.
nlohmann::ordered_json to_json(const toolkit::KernelRecord& kernel, bool inspect);
/// All the kernels as one.
toolkit::KernelRecord total_of(const Kernels& kernels);

std::string cost_text(const Kernels& kernels);
void save_cost_page(const std::string& title, const toolkit::Findings& findings, const Path& file);
/// An SVG file's text.
std::string draw_warps(const std::string& title, const Kernels& kernels);

}  // namespace fovea::cuda
