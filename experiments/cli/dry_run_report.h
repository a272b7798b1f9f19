// What `profile --dry-run` prints. See docs/gpu-cost.md.
#pragma once

#include "experiments/cli/output.h"
#include "experiments/timing/workloads.h"

namespace fovea::cli {

/// Counts one more call of a step that is warm.
int report_dry_run(const Session& session, const std::string& subject, const Workload& workload,
                   const std::function<void()>& step);

}  // namespace fovea::cli
