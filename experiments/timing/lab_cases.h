// Where the kernel lab's cases come from. `fovea kernels` and the benchmarks share them.
#pragma once

#include "kernels/lab/cases.h"
#include "models/architectures.h"

namespace fovea {

/// The convolutions, batchnorms, max-pools, pixel shuffles and dense layers of a traced forward
/// pass. Layers that are alike make one case.
kernels::Cases model_cases(const Architecture& architecture, int64_t batch, Size2 size);

/// A shape on each line, as ConvProblem::parse takes it, after an optional name.
/// # starts a comment.
kernels::Cases cases_from_file(const Path& file);

}  // namespace fovea
