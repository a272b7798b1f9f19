// Tells what Fovea's runs and experiments wrote from the data that it may lie among.
#pragma once

#include "tensor/support/files.h"

namespace fovea {

/// True of a run's or an experiment's folder, and of a folder of them. Where a run was saved among
/// its own data, it is true only of what the run added.
bool is_run_output(const Path& entry);

/// Whether a file is the split.csv that a run wrote.
bool is_split_table(const Path& file);

}  // namespace fovea
