#pragma once

#include "autograd/graph.h"

namespace fovea {

/// Rewrites the pending nodes so that they launch fewer kernels, and give the same to rounding.
/// `variables` has one for each node. A result that the program still holds is never fused away.
void fuse(Graph& graph, Variables& variables);

}  // namespace fovea
