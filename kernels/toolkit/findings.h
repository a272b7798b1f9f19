// What the emulator found in a program's run. The program writes it to a file for `fovea cuda`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/emulator/traffic_counts.h"

namespace fovea::toolkit {

using kernels::emulator::Counts;
using kernels::emulator::SiteTraffic;
using kernels::emulator::SourceLine;

// The environment variables that a program reads.
constexpr const char* kFindingsVariable = "FOVEA_CUDA_FINDINGS";
constexpr const char* kInspectVariable = "FOVEA_CUDA_INSPECT";
constexpr const char* kAllowRacesVariable = "FOVEA_CUDA_ALLOW_RACES";
constexpr const char* kTimeLimitVariable = "FOVEA_CUDA_TIME_LIMIT";

struct Finding {
  std::string kind;
  std::string file;
  int line = 0;
  std::string message;
};

/// All the launches of one kernel.
struct KernelRecord {
  std::string name;
  int64_t launches = 0;
  int64_t blocks = 0;
  int64_t threads = 0;
  double occupancy = 1;  ///< The lowest of any launch.
  double estimate = 0;   ///< This and the rest need --inspect.
  Counts totals = {};
  std::map<SourceLine, SiteTraffic> lines = {};
};

struct Findings {
  /// Such as "no fault in 3 launches".
  std::string verdict() const;

  std::vector<Finding> faults;
  std::vector<Finding> warnings;
  std::vector<KernelRecord> kernels;  ///< In the order of their first launches.
  int64_t bytes_to_host = 0;          ///< Copied there, or written by kernels to its memory.
  int64_t bytes_copied = 0;           ///< From the device to itself, by the runtime.
};

std::string to_text(const Findings& findings);
/// Nothing if the text is cut short.
std::optional<Findings> parse_findings(const std::string& text);

// The model of time. docs/cuda.md gives its reasons.
constexpr const char* kCostModel =
    "The estimate is in cycles of an imaginary GPU with 4 multiprocessors and no cache. A warp's "
    "basic block, access or shuffle costs 1, a sector 3, a turn of shared memory 1, an atomic "
    "conflict 4, a tensor-core product 4, and a warp at a barrier 2. A launch adds 200, and is "
    "slowed by occupancy under 25%. Arithmetic is not counted. Use it only to compare kernels.";

/// On one multiprocessor.
double cycles_of(const Counts& counts);
double estimate_launch(const Counts& counts, int64_t blocks, double occupancy);

}  // namespace fovea::toolkit
