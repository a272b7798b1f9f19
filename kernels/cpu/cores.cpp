#include "kernels/cpu/cores.h"

#include <sched.h>
#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include "tensor/support/host.h"

namespace fovea::kernels {
namespace {

/// Version 2 has both numbers in one file, and version 1 a file for each. No limit is "max" or -1.
std::optional<double> quota_in(const Path& group) {
  double allowed = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> allowed >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> allowed;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return allowed > 0 && period > 0 ? std::optional(allowed / period) : std::nullopt;
}

}  // namespace

std::string affinity_mask() {
#ifdef __linux__
  if (cpu_set_t mask; sched_getaffinity(0, sizeof(mask), &mask) == 0) {
    std::string cores;
    for (int core = 0; core < CPU_SETSIZE; ++core) cores += CPU_ISSET(core, &mask) ? '1' : '0';
    return cores;
  }
#endif
  std::string all(std::thread::hardware_concurrency(), '1');
  return all;
}

std::optional<double> cpu_quota(const Path& root) {
  std::optional<double> least;
  for (const Path& group : control_groups(root)) {
    const std::optional<double> quota = quota_in(group);
    if (quota && (!least || quota < least)) least = quota;
  }
  return least;
}

int usable_cores() {
  const auto allowed = static_cast<double>(std::ranges::count(affinity_mask(), '1'));
  const double cores = std::min(allowed, std::ceil(cpu_quota().value_or(INFINITY)));
  return std::max(1, static_cast<int>(cores));
}

}  // namespace fovea::kernels
