// The kernel lab's files of results.
#pragma once

#include "experiments/cli/output.h"

namespace fovea::cli {

/// The rows are those that --json prints for each measurement.
std::string results_as_csv(const std::vector<Json>& rows);

/// Each file is CSV, or the lines of --json. Rows match by their call and variant.
void compare_results(const Session& session, const Path& old_file, const Path& new_file);

}  // namespace fovea::cli
