// The calls that the lab measures.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/lab/rig.h"

namespace fovea::kernels {

using Cases = std::vector<Case>;

/// The three passes. `epilogue` may have bias, relu, residual and statistics for the forward pass,
/// and accumulate for the gradients.
Cases conv_cases(const std::string& layer, const ConvProblem& problem,
                 const std::vector<std::string>& epilogue = {});

/// The calls of the matching ops that `work` makes, just as it makes them. "all" matches every op.
Cases record_cases(const std::function<void()>& work, std::string_view ops);

/// Adds a case, or counts it with one that is like it.
void merge(Cases& all, const Case& one);

}  // namespace fovea::kernels
