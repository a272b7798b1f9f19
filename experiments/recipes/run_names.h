#pragma once

#include "experiments/recipes.h"

namespace fovea {

/// Whether the run goes on from a checkpoint of format 1, and so under that format's defaults.
bool resumes_format_1(const TrainOptions& options, const Architecture& architecture);

/// Opens --out, or else runs/MODEL-DATA, numbered if that is taken and is not to be resumed.
std::unique_ptr<RunFolder> open_run_folder(const TrainOptions& options,
                                           const Architecture& architecture, Settings settings);

}  // namespace fovea
