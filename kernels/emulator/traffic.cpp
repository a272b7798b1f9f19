#include "kernels/emulator/traffic.h"

namespace fovea::kernels::emulator {

void TrafficCounter::add_barrier(CallSite site, int warps) {
  if (site.code != nullptr) return add_counts(site.code, {.barriers = 1, .waiting_warps = warps});
  totals_.barriers += 1;
  totals_.barrier_lines[{site.file, site.line}] += 1;
}

void TrafficCounter::add_counts(const void* code, const Counts& counts) {
  totals_ += counts;
  totals_.sites[code] += counts;
}

void TrafficCounter::count(const Together& access) {
  const auto& [code, space, is_atomic, lanes] = access;
  SiteTraffic one;
  if (space == Space::Constant) one += count_constant(lanes);
  if (space == Space::Shared) one += count_shared(lanes);
  if (space == Space::Global) one += count_global(lanes);
  if (is_atomic) one.atomic_conflicts = count_atomic_conflicts(lanes);
  one.instructions += 1;
  one.lanes = one.instructions * std::ssize(lanes);

  // Only an access that wastes something, or the first, can be the worst.
  SiteTraffic& site = totals_.sites[code];
  if (space == Space::Shared && (one.bank_conflicts > 0 || site.worst_shared.size() < lanes.size()))
    one.worst_shared = lanes;
  if (space == Space::Global &&
      (one.sectors_touched > one.sectors_needed || site.worst_global.size() < lanes.size()))
    one.worst_global = lanes;
  totals_ += one;
  site.add(one);
}

void VisitCounter::add(const Access& access, int thread, const Allocation* allocation) {
  if (access.instruction == nullptr) return;
  const int visit = visits_[{thread, access.instruction}]++;
  if (allocation == nullptr) return;
  const Together first{access.code, allocation->space, access.manner > Manner::Volatile};
  accesses_.try_emplace({allocation->space, thread / kWarpSize, access.instruction, visit}, first)
      .first->second.lanes.push_back({thread % kWarpSize, access.address, access.size});
}

void VisitCounter::settle() {
  for (const auto& [key, access] : accesses_) count(access);
  accesses_.clear();
  visits_.clear();
}

}  // namespace fovea::kernels::emulator
